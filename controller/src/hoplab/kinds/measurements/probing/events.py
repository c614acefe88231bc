"""The events of a time line, and what each makes of the network."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Annotated, Self

from pydantic import model_validator

from hoplab.kinds.measurements.data import Phase
from hoplab.model.section import Role, Section, SomeRoles, rarely
from hoplab.model.topology import Pair, Topology
from hoplab.model.units import DURATION, Nanoseconds, Share

_ACTIONS = ("cut", "restore", "move", "loss", "stop", "start")


class Event(Section):
    """Give `at` and one action."""

    at: Annotated[Nanoseconds, DURATION.within("1s", "12h")]
    """Since the measurement began. Events at one time are one change."""
    cut: Pair | None = rarely(None)
    """These two no longer hear each other."""
    restore: Pair | None = rarely(None)
    """These two hear each other again, or for the first time."""
    move: Role | None = rarely(None)
    """This role loses all its links, and gets those of `to`."""
    to: SomeRoles | None = rarely(None)
    """The moved role's new neighbours."""
    loss: Share | None = None
    """This share of frames is dropped from now on, each way, with no retry."""
    between: Pair | None = rarely(None)
    """The link that has the loss. Default: all."""
    stop: Role | None = rarely(None)
    """This role falls silent, and its routing daemon is ended."""
    start: Role | None = rarely(None)
    """A stopped role comes back, with a new daemon."""

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        if sum(getattr(self, action) is not None for action in _ACTIONS) != 1:
            raise ValueError(f"give exactly one of: {', '.join(_ACTIONS)}.")
        if bool(self.move) != bool(self.to) or self.move in (self.to or []):
            raise ValueError("`move` and `to` go together: a role, and its new neighbours.")
        if self.between and self.loss is None:
            raise ValueError("`between` is for `loss`.")
        return self

    @property
    def words(self) -> str:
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
        self.losses: dict[frozenset[str], float] = {}
        self._loss_of_all = 0.0

    @property
    def topology(self) -> Topology:
        ever = self._ever.items()
        return Topology.of(p for link, p in ever if link in self._up and not link & self.stopped)

    def apply(self, event: Event) -> None:
        link = frozenset(event.cut or event.restore or event.between or ())
        if link and (link in self._up) == bool(event.restore):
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
            for other in event.to or []:
                self._join(event.move, other)
        elif event.loss is not None:
            self._loss_of_all = self._loss_of_all if link else event.loss
            self.losses = self.losses | dict.fromkeys([link] if link else self._ever, event.loss)
        else:
            self.stopped ^= {event.stop or event.start or ""}

    def _join(self, *ends: str) -> None:
        self._ever.setdefault(link := frozenset(ends), (ends[0], ends[1]))
        self.losses = {link: self._loss_of_all} | self.losses
        self._up.add(link)


def phases_of(events: Sequence[Event], topology: Topology) -> Iterator[Phase]:
    """Raises ValueError for an event that cannot happen."""
    network = _Network(topology)
    for at, group in groupby(events, lambda event: event.at):
        for event in (together := list(group)):
            try:
                network.apply(event)
            except ValueError as error:
                raise ValueError(
                    f"cannot {event.words} at {DURATION.format(at)}: {error}."
                ) from None
        news = ", ".join(event.words for event in together)
        yield Phase(at, news, network.topology, network.losses, frozenset(network.stopped))
