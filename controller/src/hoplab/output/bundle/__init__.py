"""A run in one file that can be checked offline."""
