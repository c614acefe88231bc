"""Reads and checks an experiment, and expands its sweep. No I/O."""
