"""Reports: one HTML file, and figures and tables for a paper."""
