"""How large an experiment may be. Beyond these, a file is refused before much work is done."""

FILE_BYTES = 256 * 1024
NESTING = 16
VALUES = 100_000
"""Keys and values of the file, with aliases written out."""
EXPANDED_VALUES = 2_000_000
"""Keys and values of all points of the sweep together."""
TRIALS = 10_000
ROLES = 1_000
MEASUREMENTS = 100
EXPECTATIONS = 100
HOPS = 254
PROBLEMS = 200
