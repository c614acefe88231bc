"""Who may do what, and the controller's keys and TLS certificate."""
