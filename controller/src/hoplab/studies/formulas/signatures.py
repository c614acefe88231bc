"""Westhoff, Lamparter, Paar and Weimerskirch, "On Digital Signatures in Ad Hoc Networks"."""

import math
from dataclasses import dataclass
from itertools import accumulate

from hoplab.kinds.measurements.benchmark.operations import key_bits

CERTIFICATE_BYTES = {"ECDSA": 380, "RSA": 500}
EQUALLY_STRONG = {
    "ecdsa-sect113r1": "rsa-512",
    "ecdsa-sect131r1": "rsa-704",
    "ecdsa-sect163r2": "rsa-1024",
    "ecdsa-sect163k1": "rsa-1024",
    "ecdsa-prime192v1": "rsa-1024",
    "ecdsa-sect193r1": "rsa-1536",
    "ecdsa-sect233r1": "rsa-2240",
    "ecdsa-secp224r1": "rsa-2048",
    "ecdsa-prime239v1": "rsa-2048",
    "ecdsa-prime256v1": "rsa-3072",
}
_NEIGHBOURS, _DIFFIE_HELLMAN_BYTES = 4, 28
# Table V: the local broadcasts that take a certificate to all nodes within 1 to 8 hops.
_BROADCASTS = (1, 5, 9, 17, 25, 37, 47, 62)
_FIXED_BYTES = {
    "ed25519": 64,
    "ml-dsa-44": 2420,
    "ml-dsa-65": 3309,
    "slh-dsa-sha2-128f": 17088,
    "slh-dsa-sha2-128s": 7856,
    # These two have an order that is one bit longer than the field.
    "ecdsa-secp160r1": 42,
    "ecdsa-sect233k1": 58,
}


def signature_bytes(scheme: str) -> int:
    width = math.ceil(key_bits(scheme) / 8)
    return _FIXED_BYTES.get(scheme) or width * (2 if scheme.startswith("ecdsa") else 1)


def time_per_node(sign: float, verify: float, relays: int) -> float:
    """Equation 3: one node signs, and each relay and the destination verify."""
    return (sign + (relays + 1) * verify) / (relays + 2)


def crossover(rsa: tuple[float, float], ecdsa: tuple[float, float]) -> int | None:
    """The fewest relays from which RSA is cheaper. Each is the time to sign and to verify."""
    (dearer, saved) = rsa[0] - ecdsa[0], ecdsa[1] - rsa[1]
    return max(math.ceil(dearer / saved) - 1, 0) if saved > 0 else None


def shared_keys(nodes: int, senders: int) -> int:
    """Table IV. With signatures, each sender needs one key pair instead."""
    return sum(nodes - place for place in range(1, senders + 1))


@dataclass(frozen=True)
class Newcomer:
    """Its cost to a grid in whose middle it appears, in bytes."""

    nodes: int
    diffie_hellman: int
    certificates: dict[str, int]


def newcomers() -> list[Newcomer]:
    """Equations 4 and 5."""
    rings = range(1, len(_BROADCASTS) + 1)
    nodes = accumulate(ring * _NEIGHBOURS for ring in rings)
    sizes = accumulate(2 * ring**2 * _NEIGHBOURS * _DIFFIE_HELLMAN_BYTES for ring in rings)
    return [
        Newcomer(count, size, {name: times * each for name, each in CERTIFICATE_BYTES.items()})
        for count, size, times in zip(nodes, sizes, _BROADCASTS, strict=True)
    ]
