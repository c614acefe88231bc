"""The control protocol between controller and agents. This is its definition."""
