import secrets
from collections.abc import Iterator, Mapping
from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, model_validator

from hoplab.kinds.measurements.base import Between
from hoplab.kinds.measurements.data import StepData, Summary, TaskContext
from hoplab.kinds.measurements.multiparty.base import (
    Multiparty,
    MultipartyFigures,
    Transcript,
)
from hoplab.kinds.measurements.multiparty.key_energy import EnergyApart, KeyEnergy, NodeEnergy
from hoplab.model.results.figures import BYTES, MJ, MS, NUMBER, InTable
from hoplab.model.section import Role, dashed, fold, one_of
from hoplab.model.tables import TextTable, number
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


class KeyFigures(MultipartyFigures):
    duration_ms: Annotated[float | None, MS, InTable("Key", headline=True)] = None
    """From the first party's start to the last one's end."""
    energy_mj: Annotated[float | None, MJ, InTable("Key energy")] = None
    """The sum of `computing_mj` and `radio_mj`."""
    computing_mj: Annotated[float | None, MJ, InTable("Computing")] = None
    """Modelled from the operations that the parties counted."""
    radio_mj: Annotated[float | None, MJ, InTable("Radio")] = None
    """Modelled from the bits on each hop."""
    agreed: Annotated[bool | None, NUMBER] = None
    """Both ends hold the same key."""
    messages: Annotated[int | None, NUMBER] = None
    """The messages of the scheme itself."""
    bytes: Annotated[int | None, BYTES] = None
    """Their payload."""
    relays: Annotated[int | None, NUMBER] = None
    """Relays on the route. For Kerberos, that is the route to the authority."""
    energy_by_role: dict[str, NodeEnergy] = {}
    apart_mj: Annotated[EnergyApart | None, MJ] = None
    """Energy that `energy_mj` does not count."""
    energy_source: str | None = None
    """Always `model`."""
    refused: dict[str, str] = {}
    """By role: why it refused a message."""

    def tables(self, name: str, title: str) -> Iterator[TextTable]:
        if not (self.energy_by_role and self.apart_mj):
            return
        by_role = self.energy_by_role.items()
        rows = [[role, number(e.computing_mj), number(e.radio_mj)] for role, e in by_role]
        apart = ", ".join(f"{what.replace('_', ' ')} {number(mj)}" for what, mj in self.apart_mj)
        yield TextTable(
            f"{name}-energy",
            f"{title}: modelled energy",
            ["node", "computing mJ", "radio mJ"],
            1,
            rows,
            " ".join(f"{role} refused: {why}." for role, why in self.refused.items()),
            [f"Not counted, in mJ: {apart}."],
        )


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
    figures = KeyFigures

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
        # A role may have dots in its name.
        return super().gives(figure) or fold(figure).startswith("energy_by_role.")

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

    def judge(
        self, transcript: Transcript, step_data: Mapping[str, StepData]
    ) -> Summary[KeyFigures]:
        digests = list(transcript.digests("key").values())
        agreed = len(digests) == 2 and digests[0] == digests[1]
        refusals = {role: r.refused for role, r in transcript.records.items() if r.refused}
        (messages, size), duration = transcript.sent("messages"), transcript.milliseconds()
        figures = KeyFigures(
            agreed=agreed,
            refused=refusals,
            messages=messages,
            bytes=size,
            duration_ms=duration if agreed else None,
        )
        warnings = self._add_energy(figures, transcript, step_data)
        if self.attack:
            error = None if self.to in refusals and not agreed else "the attack was not refused"
        else:
            why = "".join(f"; {role}: {reason}" for role, reason in refusals.items())
            error = None if agreed else f"no key was agreed{why}"
        return Summary(figures, size, warnings, error)

    def _add_energy(
        self, figures: KeyFigures, transcript: Transcript, step_data: Mapping[str, StepData]
    ) -> list[str]:
        """Returns warnings."""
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
        figures.relays = len(topology.route(*self.paths[-1]) or []) - 2
        figures.computing_mj, figures.radio_mj = computing, radio
        figures.energy_mj = None if computing is None else computing + radio
        figures.energy_source, figures.energy_by_role = "model", dict(energy.by_role)
        figures.apart_mj = energy.apart
        figures.apart_mj.idle = energy.idle_mj(figures.duration_ms)
        lacking = f"the profile has no time for {', '.join(sorted(energy.untimed))} of {scheme}"
        effect = "there is no computing energy" if computing is None else "that is left out"
        return [f"{lacking}, so {effect}"] * bool(energy.untimed)
