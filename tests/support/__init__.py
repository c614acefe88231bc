"""Helpers of the system tests. No test module imports another."""
