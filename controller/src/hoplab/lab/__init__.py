"""The one-machine lab: private PostgreSQL and Prometheus, and virtual nodes."""
