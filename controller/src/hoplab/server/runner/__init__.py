"""Takes runs from the queue through their trials."""
