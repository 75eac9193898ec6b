"""Domain-independent parsing of delimited files: text decoding, cells, numbers and dates."""
