"""Chance that a seed decides. It comes from a hash, so it is the same in every Python."""

import hashlib


def draw(ticket: str, size: int) -> int:
    """A number of `size` bytes that follows from the ticket alone."""
    return int.from_bytes(hashlib.sha256(ticket.encode()).digest()[:size])
