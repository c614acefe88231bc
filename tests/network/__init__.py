"""Topologies, measurements and protocols between real agents."""
