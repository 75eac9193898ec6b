"""One module for each use case. Every interface calls these, and renders their typed results."""
