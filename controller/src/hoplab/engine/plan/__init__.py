"""Turns a trial into one plan per node. No I/O."""
