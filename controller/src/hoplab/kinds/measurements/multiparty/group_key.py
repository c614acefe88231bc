from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from hoplab.kinds.measurements.data import StepData, Summary, TaskContext
from hoplab.kinds.measurements.interfaces import Traits
from hoplab.kinds.measurements.multiparty.base import (
    Multiparty,
    MultipartyFigures,
    Roles,
    Transcript,
)
from hoplab.kinds.measurements.multiparty.critical_path import moments
from hoplab.model.results.figures import BYTES, MS, NUMBER, InTable
from hoplab.model.schemes import LEVELS
from hoplab.model.section import Role, one_of
from hoplab.model.wire.multiparty import HEADER_BYTES, GroupOptions, GroupSubject, Subject

SCHEMES = ("gdh", "gecdh", "tgdh", "tgecdh")
_CROWDED = 2
_SHARED_CORES = "virtual members share the machine's cores; serial_ms and ideal_ms allow for it"


def _level(bits: int) -> int:
    # The paper prints the last curve's 521 bits as 512.
    if (level := 521 if bits == 512 else bits) not in LEVELS:
        raise ValueError(
            f"there is no level {bits}. Give the curve's bits: {', '.join(map(str, LEVELS))}."
        )
    return level


def group_of(scheme: str, level: int) -> str:
    return LEVELS[level][scheme.endswith("ecdh")]


class GroupKeyFigures(MultipartyFigures):
    duration_ms: Annotated[float | None, MS, InTable("Forming", headline=True)] = None
    """From the first party's start to the last one's end."""
    ideal_ms: Annotated[float | None, MS, InTable("Ideal", headline=True)] = None
    """`serial_ms`, and the time that `bytes` take at the medium's rate."""
    serial_ms: Annotated[float | None, MS] = None
    """The computing that would take place in turn even with a core for each member."""
    agreed: Annotated[bool | None, NUMBER] = None
    """All members hold the same key."""
    member_count: Annotated[int | None, NUMBER] = None
    """Members that took part."""
    messages: Annotated[int | None, NUMBER, InTable("Messages", unit="count")] = None
    """Messages sent. A broadcast counts once."""
    bytes: Annotated[int | None, BYTES, InTable("Sent", unit="kB", scale=1e-3)] = None
    """The size of those messages, with their headers."""
    payload_bytes: Annotated[int | None, BYTES] = None
    """Their size without headers."""
    multiplications: Annotated[int | None, NUMBER] = None
    """Point multiplications or exponentiations, of all members."""
    key_changed: Annotated[bool | None, NUMBER] = None
    """After the leave, the others hold one new key."""
    leave_ms: Annotated[float | None, MS, InTable("Leave")] = None
    """From the leave until they do."""
    leave_messages: Annotated[int | None, NUMBER] = None
    """As `messages`, for the leave."""
    leave_bytes: Annotated[int | None, BYTES] = None
    """As `bytes`, for the leave."""
    leave_serial_ms: Annotated[float | None, MS] = None
    """As `serial_ms`, for the leave."""
    leave_ideal_ms: Annotated[float | None, MS] = None
    """As `ideal_ms`, for the leave."""
    key_digest: str | None = None
    """Of the key, which is never sent."""
    key_digest_after_leave: str | None = None
    """Likewise."""


class GroupKey(Multiparty):
    """Members agree on one key, and perhaps on a new one after one of them has left."""

    type: Literal["group_key"] = "group_key"
    scheme: Annotated[str, one_of(*SCHEMES, what="scheme")] = "tgecdh"
    """gdh and gecdh: one upflow. tgdh and tgecdh: a key tree, which members join one by one."""
    members: Annotated[Roles, Field(min_length=2, max_length=100)]
    """The roles in the group."""
    count: Annotated[int, Field(ge=2)] | None = None
    """Only the first this many of the members take part."""
    level: Annotated[int, AfterValidator(_level)] = 160
    """The curve's bits. gdh and tgdh take a modulus that is about as strong."""
    leave: Role | None = None
    """This member leaves once the group has its key."""

    method = "Groups of {count} agreed on a key with {scheme} at level {level}."
    figures = GroupKeyFigures
    traits = Traits(timed_figures=("duration_ms", "leave_ms", "retries", "signals"))

    @model_validator(mode="after")
    def _can_be_done(self) -> Self:
        if self.count and self.count > len(self.members):
            raise ValueError(f"count is more than the {len(self.members)} members.")
        if self.leave and self.leave not in self.roles:
            raise ValueError(f"{self.leave} cannot leave, since it takes no part.")
        if self.leave and len(self.roles) < 3:
            raise ValueError("after a leave, two members must be left. Add one.")
        return self

    @property
    def roles(self) -> list[str]:
        return self.members[: self.count]

    @property
    def paths(self) -> list[tuple[str, str]]:
        """Not every pair: a hundred members have 4,950."""
        first, *others = self.roles
        return [*((first, other) for other in others), *pairwise(others)]

    @property
    def axes(self) -> dict[str, float]:
        return {"Members": len(self.roles)}

    @property
    def described(self) -> dict[str, Any]:
        return super().described | {"count": len(self.roles)}

    def operations_of(self, role: str) -> tuple[str, tuple[str, ...]]:
        return group_of(self.scheme, self.level), ("multiply",) * (role in self.roles)

    def subjects(self, context: TaskContext) -> dict[str, Subject]:
        terms = GroupOptions(
            group=group_of(self.scheme, self.level),
            tree=self.scheme.startswith("t"),
            leaver=self.roles.index(self.leave) if self.leave else None,
        )
        return dict.fromkeys(self.roles, GroupSubject(terms=terms))

    def judge(
        self, transcript: Transcript, step_data: Mapping[str, StepData]
    ) -> Summary[GroupKeyFigures]:
        def one_key(name: str, holders: int) -> str | None:
            digests = list(transcript.digests(name).values())
            return digests[0] if len(digests) == holders and len(set(digests)) == 1 else None

        key, (messages, payload) = one_key("key", len(self.roles)), transcript.sent("messages")
        figures = GroupKeyFigures(
            agreed=key is not None,
            key_digest=key,
            member_count=len(self.roles),
            messages=messages,
            bytes=payload + messages * HEADER_BYTES,
            payload_bytes=payload,
            multiplications=transcript.done("multiply"),
            duration_ms=transcript.milliseconds() if key else None,
        )
        error = None if key else "the members do not hold one key"
        if self.leave:
            later = one_key("key_after_leave", len(self.roles) - 1)
            count, size = transcript.sent("leave")
            figures.agreed, figures.key_changed = bool(key and later), later not in (None, key)
            figures.key_digest_after_leave = later
            figures.leave_messages, figures.leave_bytes = count, size + count * HEADER_BYTES
            figures.leave_ms = (
                transcript.milliseconds("leave_began", "leave_ended") if later else None
            )
            if not figures.key_changed:
                error = error or "after the leave, the members do not hold one new key"
        if error:
            return Summary(figures, payload, error=error)
        self._add_ideal_times(figures, transcript, step_data[self.roles[0]].bit_rate)
        computing = sum(record.computing_ns for record in transcript.records.values()) / 1e6
        serial = (figures.serial_ms or 0) + (figures.leave_serial_ms or 0)
        is_crowded = transcript.shares_cores and computing > _CROWDED * serial
        return Summary(figures, payload, [_SHARED_CORES] * is_crowded)

    def _add_ideal_times(
        self, figures: GroupKeyFigures, transcript: Transcript, bit_rate: int | None
    ) -> None:
        """With a core for each member, and no waiting but for the bits themselves."""
        marked = moments([record.course or [] for record in transcript.records.values()])

        def times(began: str, ended: str, size: int | None) -> tuple[float, float | None]:
            serial = (marked[ended] - marked[began]) / 1e6
            return serial, serial + (size or 0) * 8e3 / bit_rate if bit_rate else None

        figures.serial_ms, figures.ideal_ms = times("began", "ended", figures.bytes)
        if self.leave:
            leave = times("leave_began", "leave_ended", figures.leave_bytes)
            figures.leave_serial_ms, figures.leave_ideal_ms = leave
