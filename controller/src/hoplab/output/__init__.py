"""Results for people and for other programs: text, reports, tables and bundles."""
