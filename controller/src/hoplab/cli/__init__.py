"""The command line. It reaches runs and nodes through the API."""
