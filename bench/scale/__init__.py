"""How large a lab one controller on this machine can serve."""
