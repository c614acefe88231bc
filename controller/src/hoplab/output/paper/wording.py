"""Settings in the words of a paper."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hoplab.model.problems import describe

_MOST_LISTED = 6
_QUANTITY = re.compile(r"(?<![\w.-])(\d+(?:\.\d+)?)(ns|us|ms|s|min|h|[kMG]?bit/s)\b")
_NAMES = {
    "scp": "SCP",
    "cashnet": "CASHnet",
    "sprite": "Sprite",
    "ed25519": "Ed25519",
    "cubic": "CUBIC",
    "reno": "Reno",
    "bbr": "BBR",
    "agent": "hoplab's agent",
    "bluetooth": "Bluetooth",
    "gauss-markov": "Gauss-Markov",
    "random-waypoint": "random waypoint",
}
_ACRONYM = re.compile(r"(rsa|dsa|ecdsa|sha|md5|ml-dsa|slh-dsa)[\w-]*")
_PHRASES = {
    "rate": "a rate of {}",
    "delay": "a delay of {} at each hop",
    "jitter": "up to {} of jitter",
    "loss": "a loss of {}",
    "retries": "up to {} retries",
    "queue": "queues of {} frames",
    "rts": "RTS/CTS",
    "reorder": "reordering",
    "overhear": "overhearing",
    "sensing_range": "a sensing range of {} m",
    "file": "the losses of the survey {}",
    "pause": "pauses of {}",
    "groups": "{} groups",
    "spread": "a spread of {} m",
    "seed": "the seed {}",
    "sign_every": "one packet in {} signed",
    "ack_every": "an acknowledgment for every {} packets",
    "verify_at": "verification only at the {}",
}
SHARES = ("loss", "tamper", "drop", "replay", "forge", "strip")


def listed(items: Iterable[object], word: str = "and") -> str:
    words = list(dict.fromkeys(map(str, items)))
    if len(words) > _MOST_LISTED:
        words[_MOST_LISTED - 1 :] = [f"{len(words) - _MOST_LISTED + 1} others"]
    return f"{', '.join(words[:-1])} {word} {words[-1]}" if words[1:] else "".join(words)


def spelt(value: Any) -> str:
    """A value with a space before its unit, or a name in its usual capitals."""
    if isinstance(value, list):
        return listed(map(spelt, value))
    if isinstance(value, Mapping):
        return listed(f"{key.replace('_', ' ')} {spelt(own)}" for key, own in value.items() if own)
    text = f"{value:g}" if isinstance(value, float) else describe(value)
    if _ACRONYM.fullmatch(text):
        return re.sub(r"^SHA(?=[12])", "SHA-", text.upper())
    return _NAMES.get(text) or _QUANTITY.sub(r"\1 \2", text).replace(" us", " µs")


def settings_in_words(each: Sequence[Mapping[str, Any]]) -> list[str]:
    """A phrase for each key that some of them set, with all the values that it had."""

    def word(key: str, value: Any) -> str:
        return f"{(value or 0) * 100:g}%" if key in SHARES else spelt(value) if value else "0"

    phrases = []
    for key in dict.fromkeys(key for own in each for key, value in own.items() if value):
        values = [own.get(key) for own in each]
        phrase = _PHRASES.get(key, f"{key.replace('_', ' ')} ({{}})")
        if "{}" not in phrase:
            phrases.append(phrase if all(values) else f"{phrase} at some points")
        elif all(values) or key in ("delay", "jitter", "loss"):
            phrases.append(phrase.format(listed((word(key, value) for value in values), "or")))
        else:
            given = listed((word(key, value) for value in values if value), "or")
            phrases.append(f"{phrase.format(given)} at some points")
    return phrases


def ends_in_words(pairs: Iterable[tuple[str, str]]) -> str:
    sources, targets = zip(*(distinct := list(dict.fromkeys(pairs))), strict=True)
    if len(set(sources)) == 1 and len(distinct) <= _MOST_LISTED:
        return f"from {sources[0]} to {listed(targets)}"
    if len(distinct) <= 3:
        return listed(f"from {source} to {target}" for source, target in distinct)
    return f"between {len(distinct)} pairs of nodes"
