import secrets
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, model_validator

from hoplab.kinds.measurements.base import Between
from hoplab.kinds.measurements.data import Column, StepData, Summary, TaskContext
from hoplab.kinds.measurements.multiparty.base import TRAFFIC, Multiparty, Transcript
from hoplab.kinds.measurements.multiparty.key_energy import KeyEnergy
from hoplab.model.section import Role, dashed, one_of
from hoplab.model.wire.multiparty import Attack, KeyOptions, KeySubject, Subject

_OPERATIONS = {
    "kerberos": ("aes-128", ("key_schedule", "encrypt", "decrypt")),
    "ecdh": ("ecdh-prime256v1", ("multiply",)),
    "ecmqv": ("ecdh-prime256v1", ("multiply", "multiply_twice")),
    "ml-kem": ("ml-kem-768", ("keygen", "encapsulate", "decapsulate")),
}
_OPEN_TO = {
    "replayed_ticket": ("kerberos",),
    "expired_ticket": ("kerberos",),
    "wrong_static_key": ("ecmqv",),
    "off_curve_point": ("ecdh", "ecmqv"),
}
_LIFETIME_MS, _SHORT_LIFETIME_MS = 300_000, 500
_KEY_BYTES = 16


class KeyEstablishment(Between, Multiparty):
    """A session key for two nodes, and the energy that it takes."""

    type: Literal["key_establishment"] = "key_establishment"
    scheme: Annotated[str, one_of(*_OPERATIONS, what="scheme")] = "ecmqv"
    """ecdh and ecmqv use P-256, kerberos AES-128, and ml-kem ML-KEM-768."""
    authority: Role | None = None
    """Kerberos' third party. The other schemes ignore it."""
    mains_authority: bool = False
    """The authority's own energy does not count."""
    compress: bool = False
    """Points are sent as x and one byte."""
    attack: (
        Annotated[
            Attack,
            one_of(*get_args(Attack), what="attack"),
            BeforeValidator(lambda value: dashed(value).replace("-", "_")),
        ]
        | None
    ) = None
    """What `from` tries. The trial fails unless it is refused."""

    method = (
        "Keys were established from {from} to {to} with {scheme}, and their energy was computed "
        "from the counted operations and bits."
    )
    figures = (
        *("agreed", "messages", "bytes", "relays", "duration_ms"),
        *("energy_mj", "computing_mj", "radio_mj", *TRAFFIC),
    )
    columns = (
        Column("Key", "ms", ("duration_ms",), headline=True),
        Column("Key energy", "mJ", ("energy_mj",)),
        Column("Computing", "mJ", ("computing_mj",)),
        Column("Radio", "mJ", ("radio_mj",)),
    )

    @model_validator(mode="after")
    def _can_be_done(self) -> Self:
        if self.scheme == "kerberos" and self.authority in (None, self.source, self.to):
            raise ValueError("kerberos needs a third role as its `authority`.")
        if self.attack and self.scheme not in _OPEN_TO[self.attack]:
            raise ValueError(f"{self.attack} is an attack on {' or '.join(_OPEN_TO[self.attack])}.")
        return self

    @property
    def roles(self) -> list[str]:
        third = [self.authority] if self.authority and self.scheme == "kerberos" else []
        return [self.source, self.to, *third]

    @property
    def paths(self) -> list[tuple[str, str]]:
        return [(self.source, other) for other in self.roles[1:]]

    def gives(self, figure: str) -> bool:
        return super().gives(figure) or figure.lower().startswith(("energy_by_role.", "apart_mj."))

    def operations_of(self, role: str) -> tuple[str, tuple[str, ...]]:
        scheme, operations = _OPERATIONS[self.scheme]
        return scheme, operations * (role in self.roles)

    def subjects(self, context: TaskContext) -> dict[str, Subject]:
        terms = KeyOptions.model_validate(
            {
                "method": self.scheme.replace("-", "_"),
                "compressed": self.compress,
                "lifetime_ms": _SHORT_LIFETIME_MS
                if self.attack == "expired_ticket"
                else _LIFETIME_MS,
                "attack": self.attack,
            }
        )
        own = [secrets.token_bytes(_KEY_BYTES * (self.scheme == "kerberos")) for _ in range(2)]
        keys = zip(self.roles, [*own, b"".join(own)], strict=False)
        return {role: KeySubject(terms=terms, long_term_keys=known) for role, known in keys}

    def judge(self, transcript: Transcript, step_data: Mapping[str, StepData]) -> Summary:
        digests = list(transcript.digests("key").values())
        agreed = len(digests) == 2 and digests[0] == digests[1]
        refusals = {role: r.refused for role, r in transcript.records.items() if r.refused}
        (messages, size), duration = transcript.sent("messages"), transcript.milliseconds()
        figures = {
            "agreed": agreed,
            "refused": refusals,
            "messages": messages,
            "bytes": size,
            "duration_ms": duration if agreed else None,
        }
        energy, warnings = self._energy(transcript, step_data, duration if agreed else None)
        if self.attack:
            error = None if self.to in refusals and not agreed else "the attack was not refused"
        else:
            why = "".join(f"; {role}: {reason}" for role, reason in refusals.items())
            error = None if agreed else f"no key was agreed{why}"
        return Summary(figures | energy, size, warnings, error)

    def _energy(
        self, transcript: Transcript, step_data: Mapping[str, StepData], duration: float | None
    ) -> tuple[dict[str, Any], list[str]]:
        topology, scheme = step_data[self.source].topology, _OPERATIONS[self.scheme][0]
        assert topology
        devices = {role: each.device for role, each in step_data.items() if each.device}
        on_mains = self.authority if self.mains_authority and self.scheme == "kerberos" else None
        energy = KeyEnergy(devices, topology, on_mains)
        for role, record in transcript.records.items():
            energy.add_computing(role, scheme, record)
            energy.add_messages(role, self.roles, record)
        each = [node.computing_mj for node in energy.by_role.values()]
        computing = None if None in each else sum(filter(None, each), 0.0)
        radio = sum(node.radio_mj for node in energy.by_role.values())
        figures = {
            "relays": len(topology.route(*self.paths[-1]) or []) - 2,
            "energy_mj": None if computing is None else computing + radio,
            "computing_mj": computing,
            "radio_mj": radio,
            "energy_source": "model",
            "energy_by_role": {role: node.model_dump() for role, node in energy.by_role.items()},
            "apart_mj": energy.apart | {"idle": energy.idle_mj(duration)},
        }
        lacking = f"the profile has no time for {', '.join(sorted(energy.untimed))} of {scheme}"
        effect = "there is no computing energy" if computing is None else "that is left out"
        return figures, [f"{lacking}, so {effect}"] * bool(energy.untimed)
