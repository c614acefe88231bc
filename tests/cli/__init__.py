"""The commands and the Python client."""
