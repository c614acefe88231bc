"""The API, the queue, the console and the dashboards."""
