"""The signature and key-agreement schemes that the agent has."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from hoplab.model.problems import closest, quoted, suggest
from hoplab.model.section import Section, fold, one_of
from hoplab.model.wire.base import Scheme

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
    "slh-dsa-sha2-128f",
    "slh-dsa-sha2-128s",
)
LEVELS = {
    112: ("dh-512", "ecdh-secp112r1"),
    160: ("dh-1024", "ecdh-secp160r1"),
    224: ("dh-2048", "ecdh-secp224r1"),
    256: ("dh-3072", "ecdh-prime256v1"),
    384: ("dh-7680", "ecdh-secp384r1"),
    521: ("dh-15360", "ecdh-secp521r1"),
}
"""Groups of about equal strength, by the curve's bits, as Wang, Ramamurthy and Zou pair them."""
GROUPS = (*(modular for modular, _ in LEVELS.values()), *(f"ecdh-{curve}" for curve in CURVES))
KEMS = ("ml-kem-512", "ml-kem-768", "ml-kem-1024")
CIPHER = "aes-128"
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
        hint += " ml-dsa-44, ml-dsa-65, slh-dsa-sha2-128f or slh-dsa-sha2-128s."
    raise ValueError(f"unknown signature {quoted(text)}. {hint}")


def _any_known(text: str) -> str:
    if (name := fold(text)) in (*GROUPS, *KEMS, CIPHER):
        return name
    if name.startswith(("dh", "ecdh", "ml-kem", "aes")):
        raise ValueError(
            f"unknown scheme {quoted(text)}. {suggest(name, (CIPHER, *KEMS, *GROUPS), 'Choices')}"
        )
    return _known(text)


AnyScheme = Annotated[str, AfterValidator(_any_known), Field(examples=["rsa-2048", "ml-kem-768"])]
Signature = Annotated[
    str, AfterValidator(_known), Field(examples=["ed25519", "ecdsa-sect163k1", "rsa-1024"])
]


class Signing(Section):
    """The keys that choose a scheme."""

    signature: Signature = "ed25519"
    """rsa-BITS, ecdsa-CURVE, ed25519, ml-dsa-44 or ml-dsa-65. Off the packet path, SLH-DSA too."""
    hash: Annotated[str, one_of(*HASHES, what="hash")] = "sha256"
    """md5, sha1 or sha256: what RSA and ECDSA sign. The other schemes fix their own."""

    @model_validator(mode="after")
    def _hash_has_an_effect(self) -> Self:
        if self.hash != "sha256" and not self.signature.startswith(("rsa-", "ecdsa-")):
            raise ValueError(
                f"{self.signature} fixes its own hash. Remove hash, or use RSA or ECDSA."
            )
        return self

    @property
    def scheme(self) -> Scheme:
        return Scheme(signature=self.signature, hash=self.hash)
