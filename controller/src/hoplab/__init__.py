"""An orchestrator for physical wireless testbeds."""

__version__ = "0.1.0"
