"""A trial's radios, meters and the state of its nodes."""

from collections.abc import Iterator

from rich.console import RenderableType

from hoplab.model.results.trial import TrialResult
from hoplab.output.terminal.console import Cells, section, text


def site_tables(trial: TrialResult) -> Iterator[RenderableType]:
    titles = ["at", "to", "signal dBm", "Mbit/s", "packets", "retries", "failed", "channel busy %"]
    yield from section("Wi-Fi links", titles, 2, _links(trial))
    links = trial.radio.links if trial.radio else []
    for role, reason in {link.at: link.reason for link in links if link.reason}.items():
        yield from (text(f"{role} has no figures for its links: {reason}."), "")
    titles = ["node", "meter", "above idle J", "J/MB", "idle W", "over s", "resolution J"]
    yield from section("Measured energy", titles, 2, _meters(trial))
    titles = ["node", "governor", "power", "throttled", "°C", "battery %", "clock ms", "±"]
    yield from section("Conditions", titles, 4, _conditions(trial) if trial.radio else [])


def _scaled(value: float | None, factor: float) -> float | None:
    return None if value is None else value * factor


def _links(trial: TrialResult) -> Iterator[Cells]:
    for link in trial.radio.links if trial.radio else []:
        busy = _scaled(trial.radio.channel_busy[link.at] if trial.radio else None, 100)
        counts = link.packets, link.retries, link.failed
        rate = _scaled(link.bitrate_bps, 1e-6)
        yield link.at, link.to or "access point", link.signal_dbm, rate, *counts, busy


def _meters(trial: TrialResult) -> Iterator[Cells]:
    for role, node in trial.nodes.items():
        if meter := node.energy.meter:
            spent = node.energy.joules, _scaled(node.energy.joules_per_byte, 1e6)
            yield (
                role,
                node.energy.source,
                *spent,
                meter.idle_watts,
                meter.seconds,
                meter.resolution_joules,
            )


def _conditions(trial: TrialResult) -> Iterator[Cells]:
    for role, node in trial.nodes.items():
        if c := node.conditions:
            throttled = {True: "YES", False: "no", None: None}[c.throttled]
            figures = c.temperature_c, c.battery_percent, c.clock_offset_ms, c.clock_within_ms
            yield role, c.governor, c.power_source, throttled, *figures
