"""The papers' formulas. They advise and are compared against, and no result comes from them."""
