"""The classes and functions of the Python API."""
