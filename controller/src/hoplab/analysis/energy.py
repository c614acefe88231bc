"""Energy from CPU time and bits on the air."""

from dataclasses import dataclass

from hoplab.spec.device import Device
from hoplab.wire.results import Usage


@dataclass(frozen=True)
class EnergyModel:
    name: str
    cpu_watts: float
    sending_watts: float
    receiving_watts: float
    bits_per_second: float

    def cpu_joules(self, usage: Usage) -> float:
        return usage.cpu_seconds * self.cpu_watts

    def radio_joules(self, usage: Usage) -> float:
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
)


def model_of(device: Device | None) -> EnergyModel:
    """The device's own power, if its profile has any."""
    if not device or not (power := device.power):
        return WINS
    sending = next(iter(power.sending.values()))
    return EnergyModel(
        device.name, power.cpu / 1e6, sending / 1e6, power.receiving / 1e6, power.rate
    )
