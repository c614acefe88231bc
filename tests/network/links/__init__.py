"""Every measurement on links that are drawn at random, against arithmetic."""
