"""What the controller needs to know about a forwarding protocol."""

from typing import Annotated, ClassVar, Self

from pydantic import model_validator

from hoplab.protocols.schemes import HASHES, Signature
from hoplab.spec.base import Section, one_of
from hoplab.wire.base import PathSettings, Scheme

SettingsModel = type[PathSettings]


class Protocol(Section):
    type: str

    settings: ClassVar[SettingsModel | None]
    """What the agent is told, from the fields of the same names. None: the kernel forwards."""

    @property
    def scheme(self) -> Scheme | None:
        return None

    def path_settings(self) -> PathSettings | None:
        return self.settings.model_validate(dict(self)) if self.settings else None


class SigningProtocol(Protocol):
    signature: Signature = "ed25519"
    """rsa-BITS, ecdsa-CURVE or ed25519."""
    hash: Annotated[str, one_of(*HASHES, what="hash")] = "sha256"
    """md5, sha1 or sha256: what RSA and ECDSA sign. Ed25519 fixes its own."""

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
