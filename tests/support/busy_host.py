"""The warnings that a busy host rightly adds to any trial. Tests of other warnings pass them by."""

import re

_OF_A_MEASUREMENT = (
    r"\d+ probes left over an interval late; the node was busy",
    r".+ stalled for up to [\d.]+ s, which its figures include",
    # The kernel turns its timestamps on in the background.
    r"\d+ probes lack kernel timestamps and were timed by the agent",
    r"iperf3 stalled on \S+, so the goodput may be too low",
    r"(\S+ could offer only|iperf3 offered) [\d,]+ bit/s, not \S+",
    r"\S+ was too slow to read [\d,]+ datagrams that had arrived, and they count as lost",
    r"a node took over \d+ ms to .+",
    r"the nodes' clock offsets leave the duration over 5% in doubt",
    r"times of .+ drifted by over \d+% from the first third to the last",
)
_BUSY = re.compile(
    rf"measure\[\d+\] \(\w+\): ({'|'.join(_OF_A_MEASUREMENT)})"
    r"|the host ran late in measure\[[\d, ]+\], and added up to \d+% to the emulated time"
    r"|the host could not keep up in measure\[[\d, ]+\], so there are no durations"
    r"|\S+ could not capture \d+ frames in time"
)


def steady_warnings(trial):
    """A trial's warnings, without those that depend on how promptly the host ran it."""
    return [warning for warning in trial["warnings"] if not _BUSY.fullmatch(warning)]
