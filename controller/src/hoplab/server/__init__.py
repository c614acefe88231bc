"""The controller: its API and console, its runs, its agents and its database."""
