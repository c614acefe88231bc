"""The names of the signature schemes that the agent has."""

from typing import Annotated

from pydantic import AfterValidator, Field

from hoplab.spec.base import fold
from hoplab.spec.problems import closest, quoted

HASHES = ("md5", "sha1", "sha256")
RSA_BITS = range(512, 4096 + 1, 64)
CURVES = (
    "sect113r1",
    "sect131r1",
    "sect163k1",
    "sect163r2",
    "sect193r1",
    "sect233k1",
    "sect233r1",
    "sect283k1",
    "secp112r1",
    "secp160r1",
    "secp224r1",
    "secp256k1",
    "secp384r1",
    "secp521r1",
    "prime192v1",
    "prime239v1",
    "prime256v1",
)
SIGNATURES = (
    *(f"rsa-{bits}" for bits in RSA_BITS),
    *(f"ecdsa-{curve}" for curve in CURVES),
    "ed25519",
    "ml-dsa-44",
    "ml-dsa-65",
)
_SAME_CURVE = {
    "ecdsa-p-256": "ecdsa-prime256v1",
    "ecdsa-p256": "ecdsa-prime256v1",
    "ecdsa-secp256r1": "ecdsa-prime256v1",
    "ecdsa-secp192r1": "ecdsa-prime192v1",
}


def _known(text: str) -> str:
    name = _SAME_CURVE.get(fold(text), fold(text))
    if name in SIGNATURES:
        return name
    match = closest(name, SIGNATURES)
    hint = f'Did you mean "{match}"? ' if match else ""
    if name.startswith("ecdsa"):
        hint += f"Curves: {', '.join(CURVES)}."
    else:
        hint += "Use rsa-BITS (512 to 4096, in steps of 64), ecdsa-CURVE, ed25519,"
        hint += " ml-dsa-44 or ml-dsa-65."
    raise ValueError(f"unknown signature {quoted(text)}. {hint}")


Signature = Annotated[
    str, AfterValidator(_known), Field(examples=["ed25519", "ecdsa-sect163k1", "rsa-1024"])
]
