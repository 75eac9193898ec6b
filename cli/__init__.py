"""The command line. Each command parses its arguments, calls a service and renders the result."""
