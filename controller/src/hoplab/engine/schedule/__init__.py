"""Which run goes next, and on which nodes. No I/O."""
