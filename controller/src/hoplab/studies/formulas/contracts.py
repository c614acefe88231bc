"""Stini, Baselt and Mauve, "Feasibility of Incremental Contract Signing"."""

ASSUMED_EXCHANGE_MS = 600
_PHONES = ("sony-ericsson-m600i", "nokia-5800xm", "nokia-6300", "nokia-e50", "k800i")
# Table V: mean round trips of 1 kB over Bluetooth in ms, by sender and then by replier.
_ROUND_TRIPS = (
    (525, 471, 503, 479, 723),
    (377, None, 316, 467, 448),
    (None, 330, None, 378, 608),
    (645, 692, 668, None, 753),
    (656, 386, 551, 417, 750),
)


def exchange_ms(device: str) -> float:
    """The mean of the phone's round trips to the others, or else what the paper assumes."""
    if device not in _PHONES:
        return ASSUMED_EXCHANGE_MS
    known = [time for time in _ROUND_TRIPS[_PHONES.index(device)] if time]
    return sum(known) / len(known)


def signatures(parties: int, steps: int, *, semi_sequential: bool) -> int:
    return steps * (parties - 1) + 1 if semi_sequential else steps * parties


def exchanges(parties: int, steps: int, *, semi_sequential: bool, piggyback: bool) -> int:
    """Table VII."""
    if piggyback:
        return signatures(parties, steps, semi_sequential=semi_sequential)
    if semi_sequential:
        return steps * (parties * (parties + 1) - 4) // 2 + 1
    return steps * parties * (parties - 1) // 2


def step_time(
    sign: float, verify: float, parties: int, *, semi_sequential: bool, piggyback: bool
) -> float:
    """Equations 1, 4 and 5: the computing that one step waits for."""
    return sign + verify * ((parties - 1) ** 2 if piggyback else parties - 1 + semi_sequential)
