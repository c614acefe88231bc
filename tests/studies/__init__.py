"""The cryptography and the protocols that the papers study."""
