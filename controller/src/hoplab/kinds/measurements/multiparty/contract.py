from collections.abc import Mapping
from itertools import combinations
from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from hoplab.kinds.measurements.data import Column, StepData, Summary, TaskContext
from hoplab.kinds.measurements.multiparty.base import TRAFFIC, Multiparty, Roles, Transcript
from hoplab.model.schemes import Signature, Signing
from hoplab.model.section import Role, Section, dashed, one_of
from hoplab.model.wire.base import Scheme
from hoplab.model.wire.multiparty import ContractOptions, ContractSubject, Order, Subject

_SCHEDULES = ("parallel", "semi-sequential")


class BreakOff(Section):
    party: Role
    step: Annotated[int, Field(ge=1)]
    """It hands over no signature that is valid for this step or a later one."""


class Contract(Signing, Multiparty):
    """Incremental contract signing: all parties sign again and again, with ever later expiry."""

    type: Literal["contract"] = "contract"
    parties: Annotated[Roles, Field(min_length=2, max_length=16)]
    prolongations: Annotated[int, Field(ge=1, le=1000)] = 10
    """Steps of validity."""
    schedule: Annotated[str, one_of(*_SCHEDULES, what="schedule"), BeforeValidator(dashed)] = (
        "parallel"
    )
    """semi-sequential: the last signer of a step signs for the next as well."""
    piggyback: bool = False
    """Signatures go round a ring of the parties together."""
    order: Annotated[Order, one_of(*get_args(Order), what="order"), BeforeValidator(dashed)] = (
        "round-robin"
    )
    """In which parties hand over."""
    signature: Signature = "rsa-1024"
    break_off: BreakOff | None = None
    """A party that stops, and takes what it can get."""

    method = (
        "Parties {parties} signed a contract in {prolongations} steps with {signature}, on a "
        "{schedule} schedule (piggybacked: {piggyback})."
    )
    figures = (
        *("signed", "signatures", "verifications", "exchanges", "closing_exchanges", "bytes"),
        *("duration_ms", "advantage", *TRAFFIC),
    )
    columns = (
        Column("Contract", "s", ("duration_ms",), 1e-3, headline=True),
        Column("Signatures", "count", ("signatures",)),
        Column("Exchanges", "count", ("exchanges",)),
        Column("Computing", "s", ("computing_ms",), 1e-3),
    )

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

    def judge(self, transcript: Transcript, step_data: Mapping[str, StepData]) -> Summary:
        holds = {role: record.holds for role, record in transcript.records.items()}
        signed = all(step == self.prolongations for step in holds.values())
        advantage, error = None, None if signed else "the contract was not signed"
        if self.break_off and None not in holds.values():
            victims = {role: step or 0 for role, step in holds.items()}
            advantage = max(victims.pop(self.break_off.party) - min(victims.values()), 0)
            error = None if advantage <= 1 else f"breaking off gained {advantage} steps"
        size = transcript.sent("exchanges", "replies", "closing")[1]
        figures = {
            "signed": signed,
            "signatures": transcript.done("sign"),
            "verifications": transcript.done("verify"),
            "exchanges": transcript.sent("exchanges")[0],
            "closing_exchanges": transcript.sent("closing")[0],
            "bytes": size,
            "duration_ms": transcript.milliseconds(),
            "holds": holds,
            "advantage": advantage,
        }
        return Summary(figures, size, error=error)
