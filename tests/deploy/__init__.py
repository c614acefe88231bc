"""Installing with pip."""
