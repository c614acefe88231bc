"""Measurements that time echoed probes: `rtt`, `call` and `timeline`."""
