"""Großschädl, Szekely and Tillich, "The Energy Cost of Cryptographic Key Establishment in Wireless
Sensor Networks"."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Protocol:
    scheme: str
    operations: dict[str, int]
    """Of all parties together."""
    relayed: tuple[int, ...]
    """Payload bytes of the messages that pass the relays, and then of those that do not."""
    direct: tuple[int, ...] = ()

    def bytes_on_air(self, relays: int, overhead: int) -> int:
        return sum((size + overhead) * (relays + 1) for size in self.relayed) + sum(
            size + overhead for size in self.direct
        )


# The relays are between the initiator and the authority. The two nodes are neighbours.
PROTOCOLS = {
    "kerberos": Protocol(
        "aes-128", {"key_schedule": 8, "encrypt": 8, "decrypt": 8}, (20, 96), (64, 16)
    ),
    "ecdh": Protocol("ecdh-prime256v1", {"multiply": 4}, (), (80, 80)),
    "ecmqv": Protocol("ecdh-prime256v1", {"multiply": 2, "multiply_twice": 2}, (), (80, 80)),
    "ml-kem": Protocol(
        "ml-kem-768", {"keygen": 1, "encapsulate": 1, "decapsulate": 1}, (), (1200, 1104)
    ),
}
