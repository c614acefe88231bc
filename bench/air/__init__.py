"""The emulated air: against its own settings, against ns-3, and against the clock."""
