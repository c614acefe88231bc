from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from hoplab.kinds.measurements.data import StepData, Summary, TaskContext
from hoplab.kinds.measurements.multiparty.base import (
    Multiparty,
    MultipartyFigures,
    Roles,
    Transcript,
)
from hoplab.model.results.figures import BYTES, MS, NUMBER, InTable
from hoplab.model.schemes import Signature, Signing
from hoplab.model.section import Role, Section, dashed, one_of
from hoplab.model.tables import TextTable
from hoplab.model.wire.base import Scheme
from hoplab.model.wire.multiparty import ContractOptions, ContractSubject, Order, Subject

_SCHEDULES = ("parallel", "semi-sequential")


class BreakOff(Section):
    party: Role
    """The role that stops."""
    step: Annotated[int, Field(ge=1)]
    """It hands over no signature that is valid for this step or a later one."""


class ContractFigures(MultipartyFigures):
    duration_ms: Annotated[
        float | None, MS, InTable("Contract", unit="s", scale=1e-3, headline=True)
    ] = None
    """From the first party's start to the last one's end."""
    signed: Annotated[bool | None, NUMBER] = None
    """Every party holds the contract of the last step."""
    signatures: Annotated[int | None, NUMBER, InTable("Signatures", unit="count")] = None
    """Signatures made by all parties."""
    verifications: Annotated[int | None, NUMBER] = None
    """Signatures verified by all parties."""
    exchanges: Annotated[int | None, NUMBER, InTable("Exchanges", unit="count")] = None
    """How often one party handed signatures to another."""
    closing_exchanges: Annotated[int | None, NUMBER] = None
    """Those that only pass on the last signatures."""
    bytes: Annotated[int | None, BYTES] = None
    """Payload of all exchanges."""
    advantage: Annotated[int | None, NUMBER] = None
    """With `break_off`: the steps by which that party is ahead."""
    computing_ms: Annotated[float | None, MS, InTable("Computing", unit="s", scale=1e-3)] = None
    """The computing time of the busiest party."""
    holds: dict[str, int | None] = {}
    """By party: the last step for which it holds all signatures."""
    break_off: BreakOff | None = None
    """The setting of that name."""

    def tables(self, name: str, title: str) -> Iterator[TextTable]:
        if self.break_off and self.advantage is not None:
            rows = [[role, str(step)] for role, step in self.holds.items()]
            gain = f"{self.break_off.party} gained {self.advantage} of at most 1 step"
            titles = ["party", "holds a contract until step"]
            title = f"{title}: broken off"
            yield TextTable(
                f"{name}-break-off", title, titles, 1, rows, f"By breaking off, {gain}."
            )


class Contract(Signing, Multiparty):
    """Incremental contract signing: all parties sign again and again, with ever later expiry."""

    type: Literal["contract"] = "contract"
    parties: Annotated[Roles, Field(min_length=2, max_length=16)]
    """The roles that sign."""
    prolongations: Annotated[int, Field(ge=1, le=1000)] = 10
    """How often the contract's validity is extended."""
    schedule: Annotated[str, one_of(*_SCHEDULES, what="schedule"), BeforeValidator(dashed)] = (
        "parallel"
    )
    """semi-sequential: the last signer of a step signs for the next as well."""
    piggyback: bool = False
    """Signatures go round a ring of the parties together."""
    order: Annotated[Order, one_of(*get_args(Order), what="order"), BeforeValidator(dashed)] = (
        "round-robin"
    )
    """The order in which parties hand over their signatures."""
    signature: Signature = "rsa-1024"
    """The signature scheme."""
    break_off: BreakOff | None = None
    """A party that stops, and takes what it can get."""

    method = (
        "Parties {parties} signed a contract in {prolongations} steps with {signature}, on a "
        "{schedule} schedule."
    )
    method_extras = {"piggyback": (False, "Where asked, its messages were piggybacked.")}
    figures = ContractFigures

    @model_validator(mode="after")
    def _can_be_done(self) -> Self:
        if self.piggyback and self.order != "round-robin":
            raise ValueError("signatures that are piggybacked go round a ring. Remove order.")
        if self.order == "chaotic" and self.schedule != "parallel":
            raise ValueError("semi-sequential needs a known last signer. Use almost-arbitrary.")
        if self.break_off and self.break_off.party not in self.parties:
            raise ValueError(f"{self.break_off.party} cannot break off, since it is no party.")
        if self.break_off and self.break_off.step > self.prolongations:
            raise ValueError(f"break_off.step is after the last, which is {self.prolongations}.")
        return self

    @property
    def roles(self) -> list[str]:
        return self.parties

    @property
    def paths(self) -> list[tuple[str, str]]:
        return list(combinations(self.parties, 2))

    @property
    def axes(self) -> dict[str, float]:
        return {"Parties": len(self.parties), "Prolongations": self.prolongations}

    @property
    def keys(self) -> dict[str, Scheme]:
        return dict.fromkeys(self.parties, self.scheme)

    def operations_of(self, role: str) -> tuple[str, tuple[str, ...]]:
        return self.signature, ("sign", "verify") * (role in self.parties)

    def subjects(self, context: TaskContext) -> dict[str, Subject]:
        def terms(role: str) -> ContractOptions:
            breaks = self.break_off if self.break_off and self.break_off.party == role else None
            return ContractOptions(
                prolongations=self.prolongations,
                semi_sequential=self.schedule != "parallel",
                piggyback=self.piggyback,
                order=self.order,
                seed=context.seed,
                breaks_off_at=breaks.step if breaks else None,
            )

        return {
            role: ContractSubject(
                terms=terms(role),
                scheme=self.scheme,
                certificate=context.certify(role, self.scheme),
            )
            for role in self.parties
        }

    def judge(
        self, transcript: Transcript, step_data: Mapping[str, StepData]
    ) -> Summary[ContractFigures]:
        holds = {role: record.holds for role, record in transcript.records.items()}
        signed = all(step == self.prolongations for step in holds.values())
        advantage, error = None, None if signed else "the contract was not signed"
        if self.break_off and None not in holds.values():
            victims = {role: step or 0 for role, step in holds.items()}
            advantage = max(victims.pop(self.break_off.party) - min(victims.values()), 0)
            error = None if advantage <= 1 else f"breaking off gained {advantage} steps"
        size = transcript.sent("exchanges", "replies", "closing")[1]
        figures = ContractFigures(
            signed=signed,
            signatures=transcript.done("sign"),
            verifications=transcript.done("verify"),
            exchanges=transcript.sent("exchanges")[0],
            closing_exchanges=transcript.sent("closing")[0],
            bytes=size,
            duration_ms=transcript.milliseconds(),
            holds=holds,
            advantage=advantage,
        )
        return Summary(figures, size, error=error)
