"""Faults, leases, backups and restoring."""
