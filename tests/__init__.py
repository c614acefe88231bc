"""Whole-system tests: the real commands, PostgreSQL, Prometheus, nftables, iperf3 and agent."""
