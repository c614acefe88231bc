"""Nodes that move: the key `mobility`, its models and traces, and the links that follow."""
