"""Energy from CPU time and the radio's time in each state."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace

from hoplab.experiment.profiles import built_in
from hoplab.model.device import Device
from hoplab.model.medium import Medium
from hoplab.model.results.packet_path import AirTally
from hoplab.model.wire.results import Usage


@dataclass(frozen=True)
class Airtime:
    """Seconds."""

    sending: float
    receiving: float


def airtime_of(tally: AirTally, station: int) -> Airtime | None:
    """A radio receives all that it hears, also the frames that its filter drops."""
    if tally.sending is None:
        return None
    own = tally.sending[station]
    # In the model's first version, everyone heard everything, and no frames overlapped.
    heard = tally.stations[station].receiving if tally.stations else sum(tally.sending) - own
    return Airtime(own / 1e9, heard / 1e9)


@dataclass(frozen=True)
class EnergyModel:
    name: str
    cpu_watts: float
    sending_watts: float
    receiving_watts: float
    bits_per_second: float
    idle_watts: float = 0
    """Of the radio, while it listens."""
    by_bits: bool = False
    """The radio is priced as the WINS node's paper does: it is on only for its own bits, at its own
    rate, whatever carried them."""
    fits_medium: bool = True
    """If not, it has no figures for that kind of radio."""

    def airtime_joules(self, airtime: Airtime) -> float:
        """Above idle."""
        sending = airtime.sending * max(self.sending_watts - self.idle_watts, 0)
        return sending + airtime.receiving * max(self.receiving_watts - self.idle_watts, 0)

    def cpu_joules(self, usage: Usage) -> float:
        return usage.cpu_seconds * self.cpu_watts

    def radio_joules(self, usage: Usage) -> float:
        """By bits, as are the next two."""
        watt_bytes = usage.tx_bytes * self.sending_watts + usage.rx_bytes * self.receiving_watts
        return watt_bytes * 8 / self.bits_per_second

    def joules(self, usage: Usage) -> float:
        return self.cpu_joules(usage) + self.radio_joules(usage)

    def airtime_seconds(self, usage: Usage) -> float:
        return (usage.tx_bytes + usage.rx_bytes) * 8 / self.bits_per_second


# Großschädl, Szekely and Tillich, "The Energy Cost of Cryptographic Key Establishment in Wireless
# Sensor Networks": the WINS node at its lowest transmit power, 0.12 mW.
WINS = EnergyModel(
    name="wins",
    cpu_watts=0.360,
    sending_watts=0.7711,
    receiving_watts=0.7516,
    bits_per_second=100_000,
    idle_watts=0.7275,
    by_bits=True,
)


def model_of(device: Device | None) -> EnergyModel:
    """The device's own power, if its profile has any."""
    if not device or not (power := device.power):
        return WINS
    sending = next(iter(power.sending.values()))
    return EnergyModel(
        name=device.name,
        cpu_watts=power.cpu / 1e6,
        sending_watts=sending / 1e6,
        receiving_watts=power.receiving / 1e6,
        bits_per_second=power.rate,
        idle_watts=(power.idle or 0) / 1e6,
        by_bits=device.name == WINS.name,
    )


def usual_model(hardware: Mapping[str, str], *, virtual: bool) -> EnergyModel:
    is_small = not virtual and hardware.get("architecture", "").startswith(("arm", "aarch"))
    return _built_in_model("raspberry-pi-4" if is_small else "laptop")


@functools.cache
def _built_in_model(name: str) -> EnergyModel:
    return model_of(built_in(name))


def choose_model(
    emulated: Device | None, asked: Device | None, medium: Medium | None, usual: EnergyModel
) -> EnergyModel:
    """`asked` is the experiment's `energy.model`, and `medium` is set if it was emulated."""
    if named := emulated if emulated and emulated.power else asked:
        return model_of(named)
    if medium and medium.type == "wins":
        return replace(WINS, by_bits=False)
    # The devices that are worth emulating are small ones.
    model = _built_in_model("raspberry-pi-4") if emulated else usual
    return replace(model, fits_medium=not (medium and medium.type == "bluetooth"))
