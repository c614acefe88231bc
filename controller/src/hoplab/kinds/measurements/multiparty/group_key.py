from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from hoplab.kinds.measurements.data import Column, StepData, Summary, TaskContext
from hoplab.kinds.measurements.interfaces import Traits
from hoplab.kinds.measurements.multiparty.base import TRAFFIC, Multiparty, Roles, Transcript
from hoplab.kinds.measurements.multiparty.critical_path import moments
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


class GroupKey(Multiparty):
    """Members agree on one key, and perhaps on a new one after one of them has left."""

    type: Literal["group_key"] = "group_key"
    scheme: Annotated[str, one_of(*SCHEMES, what="scheme")] = "tgecdh"
    """gdh and gecdh: one upflow. tgdh and tgecdh: a key tree, which members join one by one."""
    members: Annotated[Roles, Field(min_length=2, max_length=100)]
    count: Annotated[int, Field(ge=2)] | None = None
    """Only the first this many of the members take part."""
    level: Annotated[int, AfterValidator(_level)] = 160
    """The curve's bits. gdh and tgdh take a modulus that is about as strong."""
    leave: Role | None = None
    """This member leaves once the group has its key."""

    method = "Groups of {count} agreed on a key with {scheme} at level {level}."
    figures = (
        *("agreed", "member_count", "messages", "bytes", "payload_bytes", "multiplications"),
        *("duration_ms", "key_changed", "leave_messages", "leave_bytes", "leave_ms", *TRAFFIC),
        *("serial_ms", "ideal_ms", "leave_serial_ms", "leave_ideal_ms"),
    )
    traits = Traits(timed_figures=("duration_ms", "leave_ms", "retries", "signals"))
    columns = (
        Column("Forming", "ms", ("duration_ms",), headline=True),
        Column("Ideal", "ms", ("ideal_ms",), headline=True),
        Column("Messages", "count", ("messages",)),
        Column("Sent", "kB", ("bytes",), 1e-3),
        Column("Leave", "ms", ("leave_ms",)),
    )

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

    def judge(self, transcript: Transcript, step_data: Mapping[str, StepData]) -> Summary:
        def one_key(name: str, holders: int) -> str | None:
            digests = list(transcript.digests(name).values())
            return digests[0] if len(digests) == holders and len(set(digests)) == 1 else None

        key, (messages, payload) = one_key("key", len(self.roles)), transcript.sent("messages")
        figures: dict[str, Any] = {
            "agreed": key is not None,
            "key_digest": key,
            "member_count": len(self.roles),
            "messages": messages,
            "bytes": payload + messages * HEADER_BYTES,
            "payload_bytes": payload,
            "multiplications": transcript.done("multiply"),
            "duration_ms": transcript.milliseconds() if key else None,
        }
        error = None if key else "the members do not hold one key"
        if self.leave:
            later, (count, size) = (
                one_key("key_after_leave", len(self.roles) - 1),
                transcript.sent("leave"),
            )
            figures |= {
                "agreed": bool(key and later),
                "key_changed": later not in (None, key),
                "key_digest_after_leave": later,
                "leave_messages": count,
                "leave_bytes": size + count * HEADER_BYTES,
                "leave_ms": transcript.milliseconds("leave_began", "leave_ended")
                if later
                else None,
            }
            if not figures["key_changed"]:
                error = error or "after the leave, the members do not hold one new key"
        if error:
            return Summary(figures, payload, error=error)
        figures |= self._unhindered(transcript, figures, step_data[self.roles[0]].bit_rate)
        computing = sum(record.computing_ns for record in transcript.records.values()) / 1e6
        serial = figures["serial_ms"] + figures.get("leave_serial_ms", 0)
        is_crowded = transcript.shares_cores and computing > _CROWDED * serial
        return Summary(figures, payload, [_SHARED_CORES] * is_crowded)

    def _unhindered(
        self, transcript: Transcript, counted: Mapping[str, Any], bit_rate: int | None
    ) -> dict[str, float | None]:
        """The times with a core for each member, and no waiting but for the bits themselves."""
        marked = moments([record.course or [] for record in transcript.records.values()])
        figures: dict[str, float | None] = {}
        for phase in ("", "leave_") if self.leave else ("",):
            serial = (marked[f"{phase}ended"] - marked[f"{phase}began"]) / 1e6
            sending = counted[f"{phase}bytes"] * 8e3 / bit_rate if bit_rate else None
            figures[f"{phase}serial_ms"] = serial
            figures[f"{phase}ideal_ms"] = None if sending is None else serial + sending
        return figures
