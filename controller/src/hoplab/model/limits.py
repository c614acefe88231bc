"""How large an experiment may be. Beyond these, a file is refused before much work is done."""

FILE_BYTES = 256 * 1024
NESTING = 16
VALUES = 100_000
"""Keys and values of the file, with aliases written out."""
EXPANDED_VALUES = 2_000_000
"""Keys and values of all points of the sweep together."""
TRIALS = 10_000
RETRIES = 100
ROLES = 1_000
MEASUREMENTS = 100
EXPECTATIONS = 100
PLOTS = 50
HOPS = 254
SHIPPED_FILES = 100
SHIPPED_BYTES = 4 * 2**20
PROGRAMS = 20
"""Set-up steps, and services."""
PROGRAM_BYTES = 16 * 1024
"""Arguments and environment of one."""
EVENTS = 10_000
TRACE_BYTES = 16 * 2**20
"""Unpacked."""
MAP_BYTES = TRACE_BYTES
WAYPOINTS = 200_000
LINK_CHANGES = 200_000
"""In one trial."""
LOSSES = 2_000
"""Different losses of links in a time line of many changes. Each is a rule in a filter."""
CHANGES_AT_ALL_NODES = 5_000_000
"""With static routes, every node is sent every change."""
DISTANCES = 2_000_000_000
"""Pairs of moving nodes, times the moments at which their links are worked out."""
DRAWN_SECONDS = 1_000_000
"""Nodes that a model moves, times their seconds. Each second may be a waypoint."""
PAIRS_SEARCHED = 10_000_000
"""For all random topologies and drawn pairs of one file."""
HOLD_SECONDS = 12 * 3600
"""For which one trial waits for its user."""
TAGS = 20
NOTE_CHARACTERS = 4_000
PROBLEMS = 200
LARGEST_SEED = 2**53 - 1
"""Exact in every JSON reader."""
