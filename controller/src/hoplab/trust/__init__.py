"""The controller's keys and its TLS certificate."""
