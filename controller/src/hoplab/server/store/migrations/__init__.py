"""Schema migrations, applied in order whenever a controller starts."""
