"""Measurements of goodput: TCP, UDP and HTTP."""
