"""Plans trials, schedules runs and judges results. No I/O."""
