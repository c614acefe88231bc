"""The base types: units, topologies, messages, results and statistics. No I/O."""
