"""The events of a time line, and what each makes of the network."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Annotated, Self

from pydantic import Field, model_validator

from hoplab.kinds.measurements.data import Phase
from hoplab.model import limits
from hoplab.model.schedule import LinkSchedule, Loss
from hoplab.model.section import Role, Section, SomeRoles, rarely
from hoplab.model.topology import Pair, Topology
from hoplab.model.units import DURATION, Nanoseconds, Share

_ACTIONS = ("cut", "restore", "move", "loss", "stop", "start")


def _both_ways(pair: Sequence[str]) -> list[tuple[str, str]]:
    return [(pair[0], pair[1]), (pair[1], pair[0])]


class Event(Section):
    """Give `at` and one action."""

    at: Annotated[Nanoseconds, DURATION.within("50ms", "12h")]
    """Since the measurement began. Events at one time are one change."""
    cut: Pair | None = rarely(None)
    """These two no longer hear each other."""
    restore: Pair | None = rarely(None)
    """These two hear each other again, or for the first time."""
    move: Role | None = rarely(None)
    """This role loses all its links, and gets those of `to`."""
    to: SomeRoles | None = rarely(None)
    """The moved role's new neighbours, or the receiver of a loss."""
    loss: Share | None = None
    """This share of frames is dropped from now on, with no retry."""
    between: Pair | None = rarely(None)
    """The link that has the loss, each way. Default: all."""
    source: Role | None = Field(None, alias="from", exclude_if=lambda role: not role)
    """With `to`, in place of `between`: only this role's frames are lost."""
    stop: Role | None = rarely(None)
    """This role falls silent, and its routing daemon is ended."""
    start: Role | None = rarely(None)
    """A stopped role comes back, with a new daemon."""

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        if sum(getattr(self, action) is not None for action in _ACTIONS) != 1:
            raise ValueError(f"give exactly one of: {', '.join(_ACTIONS)}.")
        if self.source and (self.between or len(self.to or []) != 1 or self.to == [self.source]):
            raise ValueError("`from` goes with one other role under `to`, and without `between`.")
        if bool(self.move or self.source) != bool(self.to) or self.move in (self.to or []):
            raise ValueError("`move` and `to` go together: a role, and its new neighbours.")
        if (self.between or self.source) and self.loss is None:
            raise ValueError(f"`{'between' if self.between else 'from'}` is for `loss`.")
        return self

    @property
    def roles(self) -> list[str]:
        """Those that it may give a link."""
        return [*(self.restore or []), *(self.to or []), *filter(None, [self.move])]

    @property
    def lossy(self) -> list[tuple[str, str]]:
        """The senders and receivers that it names."""
        if self.source and self.to:
            return [(self.source, self.to[0])]
        return _both_ways(self.between) if self.between else []

    @property
    def words(self) -> str:
        if self.loss is not None and self.source:
            return f"loss {self.loss * 100:g}% from {' to '.join(self.lossy[0])}"
        if self.loss is not None:
            return f"loss {self.loss * 100:g}%" + f" {'–'.join(self.between or [])}".rstrip()
        if link := self.cut or self.restore:
            return f"{'cut' if self.cut else 'restore'} {'–'.join(link)}"
        if self.move:
            return f"move {self.move} to {', '.join(self.to or [])}"
        return f"stop {self.stop}" if self.stop else f"start {self.start}"


class _Network:
    def __init__(self, topology: Topology) -> None:
        # A link that comes back keeps its place, so that equal routes are chosen as before.
        self._ever = {frozenset(pair): pair for pair in topology.pairs}
        self._up, self.stopped = set(self._ever), set[str]()
        self._one_way = [(sender, listener) for sender, listener in topology.one_way]
        self.losses: dict[tuple[str, str], float] = {}
        self._loss_of_all = 0.0

    @property
    def pairs(self) -> list[tuple[str, str]]:
        ever = self._ever.items()
        return [pair for link, pair in ever if link in self._up and not link & self.stopped]

    @property
    def topology(self) -> Topology:
        one_way = [list(pair) for pair in self._one_way if not self.stopped & {*pair}]
        return Topology.of(self.pairs, one_way=one_way)

    def apply(self, event: Event) -> None:
        link = frozenset(event.cut or event.restore or next(iter(event.lossy), ()))
        is_one_way = bool(event.source) and event.lossy[0] in self._one_way
        if link and (link in self._up or is_one_way) == bool(event.restore):
            raise ValueError(
                "that link is up then" if event.restore else "there is no such link then"
            )
        if event.stop in self.stopped or (event.start and event.start not in self.stopped):
            raise ValueError(f"it is {'already' if event.stop else 'not'} stopped then")
        if event.cut:
            self._up.remove(link)
        elif event.restore:
            self._join(*event.restore)
        elif event.move:
            self._up = {link for link in self._up if event.move not in link}
            self._one_way = [pair for pair in self._one_way if event.move not in pair]
            for other in event.to or []:
                self._join(event.move, other)
        elif event.loss is not None:
            self._loss_of_all = self._loss_of_all if link else event.loss
            every = (way for pair in self._ever.values() for way in _both_ways(pair))
            ways = event.lossy or [*every, *self._one_way]
            self.losses = self.losses | dict.fromkeys(ways, event.loss)
        else:
            self.stopped ^= {event.stop or event.start or ""}

    def _join(self, *ends: str) -> None:
        self._ever.setdefault(link := frozenset(ends), (ends[0], ends[1]))
        self._one_way = [pair for pair in self._one_way if {*pair} != link]
        if self._loss_of_all:
            self.losses = dict.fromkeys(_both_ways(ends), self._loss_of_all) | self.losses
        self._up.add(link)


def _changes(events: Sequence[Event], network: _Network) -> Iterator[tuple[int, list[Event]]]:
    """Gives each time's events once they are applied. Raises ValueError if one cannot happen."""
    for at, group in groupby(events, lambda event: event.at):
        for event in (together := list(group)):
            try:
                network.apply(event)
            except ValueError as error:
                raise ValueError(
                    f"cannot {event.words} at {DURATION.format(at)}: {error}."
                ) from None
        yield at, together


def phases_of(events: Sequence[Event], topology: Topology) -> Iterator[Phase]:
    network = _Network(topology)
    for at, together in _changes(events, network):
        news = ", ".join(event.words for event in together)
        yield Phase(at, news, network.topology, network.losses, frozenset(network.stopped))


def phase_after(events: Sequence[Event], topology: Topology) -> Phase:
    """Of them all, whatever their times. Raises ValueError if one cannot happen."""
    network = _Network(topology)
    for event in events:
        try:
            network.apply(event)
        except ValueError as error:
            raise ValueError(f"cannot {event.words}: {str(error).removesuffix(' then')}") from None
    return Phase(0, "", network.topology, network.losses, frozenset(network.stopped))


def schedule_of(
    events: Sequence[Event], topology: Topology, roles: Sequence[str], delay: int
) -> LinkSchedule:
    network, places = _Network(topology), {role: place for place, role in enumerate(roles)}

    def in_places(pairs: list[tuple[str, str]]) -> list[tuple[int, int]]:
        return sorted((min(places[a], places[b]), max(places[a], places[b])) for a, b in pairs)

    schedule, pairs, losses = (
        LinkSchedule(tuple(roles), in_places(network.pairs), []),
        {*network.pairs},
        network.losses,
    )
    for at, _ in _changes(events, network):
        ms, now = (delay + at) // 10**6, {*network.pairs}
        schedule.changes.extend((ms, *link) for link in in_places([*pairs ^ now]))
        for (sender, receiver), share in (
            network.losses.items() if network.losses is not losses else ()
        ):
            if share != losses.get((sender, receiver), 0):
                schedule.losses.append(Loss(ms, places[sender], places[receiver], share, share))
        pairs, losses = now, network.losses
        if len(schedule.changes) + len(schedule.losses) > limits.LINK_CHANGES:
            raise ValueError(
                f"the events change links over {limits.LINK_CHANGES:,} times, the limit."
            )
    if len({(x.sender, x.receiver, x.share) for x in schedule.losses}) > limits.LOSSES:
        raise ValueError(
            f"the events give links over {limits.LOSSES:,} different losses, the limit."
        )
    return schedule
