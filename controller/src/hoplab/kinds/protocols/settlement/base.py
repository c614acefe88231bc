"""What a settlement starts from, and what it gives."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypeVar

from hoplab.model.results.packet_path import Account, Ledger
from hoplab.model.wire.counters import Claim, Counters

Place = Literal["sent", "forwarded", "delivered"]
Kind = TypeVar("Kind")
IDENTITY_LENGTH = 13


class Session(NamedTuple):
    step: int
    source: str
    destination: str

    def place_of(self, role: str) -> Place:
        ends: dict[str, Place] = {self.source: "sent", self.destination: "delivered"}
        return ends.get(role, "forwarded")


class RefusedClaim(Exception):
    """The text completes "a claim was refused, because"."""


@dataclass(frozen=True)
class SettlementInput:
    """All by role, in the order of the path's members."""

    secrets: Mapping[str, bytes]
    claims: Mapping[str, Sequence[Claim]]
    counters: Mapping[str, Mapping[int, Counters]]
    """By step; measurements only."""
    wired: Collection[str] = ()
    """They run no protocol."""

    @cached_property
    def roles(self) -> list[str]:
        return list(self.secrets)

    def role(self, member: int) -> str:
        if member >= len(self.roles):
            raise RefusedClaim("it names a node outside the trial")
        return self.roles[member]

    def session_of(self, identity: bytes) -> Session:
        """An identity is: kind u8, step u16, source u16, destination u16, sequence u48."""
        if len(identity) != IDENTITY_LENGTH:
            raise RefusedClaim("it is malformed")
        step, source, destination = (int.from_bytes(identity[at : at + 2]) for at in (1, 3, 5))
        return Session(step, self.role(source), self.role(destination))

    def claims_of(self, kind: type[Kind]) -> Iterator[tuple[str, Kind]]:
        for role, claims in self.claims.items():
            yield from ((role, claim) for claim in claims if isinstance(claim, kind))

    def counted(
        self, role: str, which: Callable[[Session], bool] = lambda _: True, *, unsent: bool = False
    ) -> Counter[Place]:
        """With `unsent`, also those that the protocol accepted and the kernel then did not."""
        packets = Counter[Place]()
        for step, counters in self.counters[role].items():
            for counts in counters.sessions:
                session = Session(step, self.role(counts.source), self.role(counts.destination))
                if which(session):
                    packets[session.place_of(role)] += counts.passed + unsent * counts.unsent
        return packets


class Settlement:
    """A ledger in the making."""

    def __init__(self, inputs: SettlementInput) -> None:
        self.accounts = {
            role: Account.model_validate(inputs.counted(role)) for role in inputs.roles
        }
        self._mismatches: list[str] = []
        self._refusals = Counter[str]()

    def charge(self, role: str, packets: int, credits: int) -> None:
        self.accounts[role].packets_paid += packets
        self.accounts[role].paid += credits

    def reward(self, role: str, packets: int, credits: int) -> None:
        self.accounts[role].packets_rewarded += packets
        self.accounts[role].earned += credits

    def refuse(self, role: str, claim: str, refusal: RefusedClaim) -> None:
        self._refusals[f"a {claim} from {role} was refused, because {refusal}"] += 1

    def require(self, holds: bool, mismatch: str) -> None:
        if not holds:
            self._mismatches.append(mismatch)

    def close(self) -> Ledger:
        for role, account in self.accounts.items():
            rewarded, forwarded = account.packets_rewarded, account.forwarded
            mismatch = f"{role} is rewarded for {rewarded:,} packets and forwarded {forwarded:,}"
            self.require(rewarded <= forwarded, mismatch)
        return Ledger(
            balanced=not self._mismatches,
            accounts=self.accounts,
            provider=sum(account.paid - account.earned for account in self.accounts.values()),
            mismatches=self._mismatches,
            refused_claims=dict(self._refusals),
        )
