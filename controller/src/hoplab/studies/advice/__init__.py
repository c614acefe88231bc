"""`hoplab advise`: schemes ranked by the papers' models. No I/O."""
