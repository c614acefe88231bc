"""The result of a run, as the API and `--json` give it."""
