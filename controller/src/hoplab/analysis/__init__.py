"""Keeps `hoplab.analysis.result` importable. New programs use `hoplab.sdk`."""
