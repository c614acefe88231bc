"""The web console: pages that the controller renders, and a little script to keep them fresh."""
