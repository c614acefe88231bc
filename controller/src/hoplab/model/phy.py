"""The physical layers of IEEE 802.11-2020 that the air emulates. Times are microseconds."""

from dataclasses import dataclass

_MBIT = 10**6


@dataclass(frozen=True)
class Phy:
    basic_preamble: int
    """Of ACK, RTS, CTS and broadcasts."""
    symbol: int
    """A frame's length is rounded up to this."""
    added_bits: int
    rates: tuple[tuple[int, float], ...]
    """Bits a second, and the signal to noise ratio in dB at which one bit in 100,000 is wrong."""
    basic_rates: tuple[int, ...]
    sifs: int = 10
    slowest_ack: int = 304
    """At 1 Mbit/s, the band's lowest rate. It sets the EIFS."""
    largest_window: int = 1023
    long_retries: int = 3


def _by_sensitivity(*rates: tuple[float, int]) -> tuple[tuple[int, float], ...]:
    """The standard's sensitivities in dBm allow for noise at -91 dBm, and for a loss of 5 dB."""
    return tuple((round(mbit * _MBIT), dbm + 86.0) for mbit, dbm in rates)


# DBPSK and DQPSK need 10.3 and 12 dB for each bit, less the gain of spreading over 22 MHz. CCK
# needs 10.2 dB.
DSSS = Phy(
    basic_preamble=192,
    symbol=1,
    added_bits=0,
    rates=((_MBIT, -3.1), (2 * _MBIT, 1.6), (5_500_000, 4.2), (11 * _MBIT, 7.2)),
    basic_rates=(_MBIT, 2 * _MBIT),
)
ERP_OFDM = Phy(
    basic_preamble=26,
    symbol=4,
    added_bits=22,
    rates=_by_sensitivity(
        (6, -82), (9, -81), (12, -79), (18, -77), (24, -74), (36, -70), (48, -66), (54, -65)
    ),
    basic_rates=(6 * _MBIT, 12 * _MBIT, 24 * _MBIT),
)
HT = Phy(
    basic_preamble=26,
    symbol=4,
    added_bits=22,
    rates=_by_sensitivity(
        (6.5, -82), (13, -79), (19.5, -77), (26, -74), (39, -70), (52, -66), (58.5, -65), (65, -64)
    ),
    basic_rates=ERP_OFDM.basic_rates,
)
