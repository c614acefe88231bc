"""Measurements of protocols between several parties: contracts and keys."""
