"""The benchmark of cryptography."""
