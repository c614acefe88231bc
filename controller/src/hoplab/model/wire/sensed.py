"""What a node's sensors and radio say. None is what it cannot read."""

from hoplab.model.wire.base import U16, U32, U64, Mac, Wire


class MeterFacts(Wire):
    source: str
    detail: str
    """What it covers."""
    interval_s: float
    """Between fresh readings."""
    resolution_joules: float
    """One step of a counter, or 0."""
    resolution_watts: float
    """One step of a power reading, or 0."""


class EnergyUse(Wire):
    seconds: float
    joules: float | None
    error: str | None


class StationUse(Wire):
    """Signal and bitrate are those at the end of a step, and the counts are of the step."""

    mac: Mac
    signal_dbm: float | None
    bitrate_bps: float | None
    packets: U64 | None
    retries: U64 | None
    failed: U64 | None


class WifiUse(Wire):
    stations: list[StationUse]
    active_ms: U64 | None
    busy_ms: U64 | None


class Cell(Wire):
    """The network that an interface is in."""

    mode: str
    """As iw names it."""
    id: str | None
    """The BSSID, or a mesh's name."""
    megahertz: U16 | None
    tx_power_dbm: float | None
    power_save: bool | None
    width: str | None = None
    """noht, ht20, ht40, or as in 80MHz."""
    driver: str | None = None
    quirks: list[str] | None = None
    """Where that driver differs from mac80211. An earlier agent does not say."""


class Conditions(Wire):
    temperature_c: float | None
    governor: str | None
    scaling_driver: str | None
    on_battery: bool | None
    battery_percent: float | None
    throttle_flags: U32 | None
    """A Raspberry Pi's `get_throttled`."""
    throttle_count: U64 | None
    """Of an x86 processor, since boot."""
    clock_s: float
    """The real-time clock less the monotonic one."""


class NodeEnvironment(Wire):
    before: Conditions
    after: Conditions
    meter: MeterFacts | None
    idle: EnergyUse | None
    sees_machine_cpu: bool
    sees_traffic: bool
