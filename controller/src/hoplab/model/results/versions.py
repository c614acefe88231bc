"""The version of the analysis, and what each version changed in a trial's result.

Raise `ANALYSIS` with any change to a formula, to the fields of a result or to when it warns, and
describe the change here. A bundle of an earlier analysis may differ from today's in these fields
and in no others.

A field is named by a regular expression over its path, without roles and places in lists. A
measurement's fields start with its type, as in `udp.throughput_bps`.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

ANALYSIS = 7


AIR_CHANGES = {2: "802.11 frames collide, counters freeze, and broadcasts go at a basic rate"}
"""What each version of the air's model changed. That moves measurements, and not their analysis."""


@dataclass(frozen=True)
class Change:
    version: int
    """The first analysis that has it."""
    fields: str
    why: str = ""

    def covers(self, field: str) -> bool:
        return bool(re.fullmatch(f"({self.fields})", field))


CORRECTED = (
    Change(2, "warnings", "more conditions get a warning"),
    Change(
        2,
        r"(tcp|udp)\.(throughput_bps|seconds)",
        "a flow's time no longer includes iperf3's own exchanges",
    ),
    Change(2, r"summary\.(low|high)", "an interval stops where its figure's range does"),
    Change(2, "expectations", "a difference that cannot be taken misses its expectation"),
    Change(2, r"call\.jitter_ms", "a call's jitter goes by the order of arrival"),
    Change(
        2,
        r"timeline\.changes\.\d+\.(recovery_ms|recovered|loss|hops)",
        "probes that were in flight at a change count towards it",
    ),
    Change(
        2,
        r"\w+\.cost\.joules|energy\.joules(_per_byte)?|nodes\.energy\."
        r"(joules|joules_per_byte|reason|model|cpu_joules|radio_joules|exceeds_model_radio)",
        "energy is no longer priced at a sensor node's radio, nor divided by unknown bytes",
    ),
    Change(3, "warnings", "more conditions get a warning"),
    Change(
        3,
        r"radio\.links(\.\w+)?|radio\.cells\..+\.tx_power_dbm",
        "a Raspberry Pi's driver gives neither a link's own figures nor its real power",
    ),
    Change(4, "warnings", "more conditions get a warning"),
    Change(5, "warnings", "more conditions get a warning"),
    Change(6, "warnings", "more conditions get a warning"),
)

ADDED = (
    # Analysis 1 gained fields twice, so a result has all of such a group or none.
    Change(
        1,
        r"energy|radio|routing|topology\.forwarding|nodes\.conditions"
        r"|nodes\.energy\.(joules_per_byte|reason|meter)",
    ),
    Change(1, r"files|topology\.during"),
    Change(
        2,
        r"analysis|routing\.since|emulation\.air\.(sending|held_back|unfinished)"
        r"|(tcp|udp)\.tool|(tcp|udp|http)\.fairness|http\.congestion_control"
        r"|command\.default_congestion_control|nodes\.instrument_cpu_seconds"
        r"|nodes\.energy\.(sending|receiving)_seconds",
    ),
    Change(
        3, r"radio\.links\.reason|radio\.cells\..+\.(width|driver|requested_tx_power_dbm|reason)"
    ),
    Change(
        5,
        r"topology\.(sampled|one_way)|emulation\.model|emulation\.air\.(collisions|stations|untimed)",
    ),
    Change(
        6,
        r"topology\.routes|rtt\.(stretch|first_reply_ms)|routing\.(mostly_converged_ms"
        r"|routes_found|under_medium|control_(packets|bytes|bps)|delivery_ratio|rtt_ms"
        r"|first_reply_ms|stretch|route_changes|reasons)",
    ),
    Change(7, "by_hand"),
)


def correction_of(field: str, analysis: int) -> Change | None:
    """What has changed the field since that analysis."""
    return next((c for c in CORRECTED if c.version > analysis and c.covers(field)), None)


def is_later(field: str, analysis: int) -> bool:
    return any(added.version > analysis and added.covers(field) for added in ADDED)


def may_lack(field: str, analysis: int, present: Collection[str]) -> bool:
    """Whether a result of that analysis, which has the fields `present`, was made without it."""
    groups = (added for added in ADDED if added.version == analysis == 1 and added.covers(field))
    return is_later(field, analysis) or any(not any(map(g.covers, present)) for g in groups)
