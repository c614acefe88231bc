"""What a node can do. An agent lists its abilities, and the scheduler matches them to needs."""


class Ability(str):
    def __or__(self, other: "Ability") -> "Ability":
        """A need that either of the two meets."""
        return Ability(f"{self} or {other}")

    @property
    def alternatives(self) -> list["Ability"]:
        return [Ability(name) for name in self.split(" or ")]


RELAY = Ability("relay")
CRYPTO = Ability("crypto")
MULTIPARTY = Ability("dialogues")
FLOWS = Ability("flows")
OVERLAP = Ability("overlap")
INSPECTION = Ability("inspection")
FILTER = Ability("filter")
ALLOW_LIST = Ability("allow-list")
FORWARDING = Ability("forwarding")
TIMELINE = Ability("timeline")
MOBILITY = Ability("mobility")
CAPTURE = Ability("capture")
COMMANDS = Ability("commands")
SHELL = Ability("shell")
BACKBONE = Ability("backbone")
EVENTS = Ability("events")
IPV6 = Ability("ipv6")
TUN = Ability("tun")
IPERF3 = Ability("iperf3")
IPERF3_UDP = Ability("iperf3-udp")
WIDTH = Ability("width")
METER = Ability("meter")
GENERAL = (
    RELAY,
    CRYPTO,
    MULTIPARTY,
    FLOWS,
    OVERLAP,
    EVENTS,
    INSPECTION,
    FILTER,
    ALLOW_LIST,
    FORWARDING,
    TIMELINE,
    MOBILITY,
    BACKBONE,
    CAPTURE,
    COMMANDS,
    SHELL,
    IPV6,
    TUN,
    IPERF3,
    IPERF3_UDP,
    WIDTH,
    METER,
)
"""Every agent reports these. Radios and routing daemons name their own."""

MAINS = Ability("mains")
BATTERY = Ability("battery")
RADIOS_ON = Ability("radios-on")
RADIOS_OFF = Ability("radios-off")
STATES = (MAINS, BATTERY, RADIOS_ON, RADIOS_OFF)
"""The controller reads these from the live gauges, since they change while an agent runs."""
