"""The controller's HTTP front."""
