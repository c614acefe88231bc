"""Turns what nodes reported into results. No I/O."""
