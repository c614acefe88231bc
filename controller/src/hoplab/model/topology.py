"""Which roles hear each other."""

import math
from collections import Counter, deque
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import combinations, pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationInfo,
    model_validator,
)

from hoplab.model import limits
from hoplab.model.problems import quoted
from hoplab.model.section import Role, Section, Text, fold, one_of, rarely
from hoplab.model.units import Coordinate, Metres


def distinct(roles: list[str]) -> list[str]:
    if repeated := [role for role, count in Counter(roles).items() if count > 1]:
        raise ValueError(f"role {quoted(repeated[0])} is listed twice. List each role once.")
    return roles


def _rectangular(rows: list[list[str]]) -> list[list[str]]:
    distinct([role for row in rows for role in row])
    if len({len(row) for row in rows[:-1]}) > 1 or len(rows[-1]) > len(rows[0]):
        raise ValueError("rows differ in length. Only the last may be shorter.")
    return rows


Roles = Annotated[list[Role], Field(min_length=2), AfterValidator(distinct)]
Row = Annotated[list[Role], Field(min_length=1)]
Grid = Annotated[list[Row], Field(min_length=1), AfterValidator(_rectangular)]
Pair = Annotated[list[Role], Field(min_length=2, max_length=2), AfterValidator(distinct)]
Position = Annotated[list[Coordinate], Field(min_length=2, max_length=2)]
_RANGE: TypeAdapter[float] = TypeAdapter(Metres)

Seed = Annotated[int, Field(ge=0, le=limits.LARGEST_SEED)]
_SHAPES = ("chain", "ring", "star", "full", "grid", "links", "file", "random", "positions")


def _range(value: Any) -> Any:
    if value is None or fold(str(value)) == "auto":
        return value and "auto"
    return _RANGE.validate_python(value)


def _words(value: Any) -> Any:
    words = [value] if isinstance(value, str) else value
    return [fold(str(word)) for word in words] if isinstance(words, list) else value


class Geometric(Section):
    """All roles, at random points of a square. They are drawn until all are connected."""

    radius: Annotated[float, Field(gt=0, le=2)]
    """Roles this near hear each other. The square's side is 1."""
    seed: Seed = 1
    """The seed for the random points."""


class Topology(Section):
    """Give exactly one shape."""

    chain: Roles | None = None
    """Each role hears the one before and the one after."""
    ring: Annotated[Roles, Field(min_length=3)] | None = None
    """A chain whose ends hear each other."""
    star: Roles | None = None
    """The first role is the hub."""
    full: Annotated[list[Role], Field(min_length=1), AfterValidator(distinct)] | None = None
    """Everyone hears everyone. Also for a node by itself."""
    grid: Grid | None = None
    """Rows of roles. Each hears those left, right, above and below."""
    links: Annotated[list[Pair], Field(min_length=1)] | None = None
    """Pairs of roles that hear each other."""
    file: Annotated[Text, Field(min_length=1)] | None = rarely(None)
    """A map beside the experiment: NetJSON, GraphML, or the JSON of meshviewer or meshnet-lab."""
    use: Annotated[
        list[Literal["quality", "positions"]],
        BeforeValidator(
            _words,
            json_schema_input_type=list[Literal["quality", "positions"]]
            | Literal["quality", "positions"],
        ),
    ] = rarely([])
    """What else to take from the file. quality: each direction of a link gets its loss."""
    keep: Annotated[str, one_of("largest", "all", what="choice")] | None = rarely(None)
    """Of the file's separate parts. Default: the largest, and those whose roles you name."""
    places: dict[str, Position] | None = rarely(None)
    """What `use: positions` gave. A run keeps this and the next, and a file cannot give them."""
    left_out: str | None = rarely(None)
    """What the file had beyond these roles and links."""
    random: Geometric | None = rarely(None)
    """A random geometric graph."""
    positions: Annotated[dict[Role, Position], Field(min_length=1)] | None = rarely(None)
    """By role: x and y in metres. With `mobility`, these are the roles that stand still."""
    range: Annotated[
        Literal["auto"] | float | None,
        BeforeValidator(_range, json_schema_input_type=float | str | None),
    ] = rarely(None)
    """Roles within this many metres hear each other. auto: as far as `medium.path_loss` carries."""
    wired: Pair | None = rarely(None)
    """The gateway and the host of `backbone`. A run keeps it, and a file cannot give it."""
    one_way: list[Pair] = rarely([])
    """Beside any shape: pairs in which the second hears the first, and is not heard."""

    @classmethod
    def of(cls, links: Iterable[Sequence[str]], **more: Any) -> "Topology":
        """Unchecked, and may have no links."""
        return cls.model_construct(links=[list(link) for link in links], **more)

    @model_validator(mode="after")
    def _one_shape(self, info: ValidationInfo) -> Self:
        given = [shape for shape in _SHAPES if getattr(self, shape) is not None]
        # A stored experiment also has the links that the file or the draw gave.
        is_from_file = "roles" in (info.context or {})
        is_resolved = not is_from_file and given in (["links", "file"], ["links", "random"])
        if (self.use or self.keep) and not self.file:
            raise ValueError("use and keep are for a file. Add one, or remove them.")
        if is_from_file and (self.places or self.left_out):
            raise ValueError("places and left_out come from the map. Remove them.")
        if is_from_file and self.wired:
            raise ValueError("wired comes from the key backbone. Use that.")
        if self.range and given not in ([], ["positions"]):
            raise ValueError(f"range is for positions or mobility, and not for {given[0]}.")
        if len(given) != 1 and not is_resolved and not self.range:
            found = f"found {' and '.join(given)}" if given else "found no shape"
            raise ValueError(f"{found}. Give exactly one of: {', '.join(_SHAPES)}.")
        return self

    @cached_property
    def pairs(self) -> list[tuple[str, str]]:
        return self.radio_pairs + ([(self.wired[0], self.wired[1])] if self.wired else [])

    def with_wire(self, gateway: str, host: str) -> "Topology":
        # A plain copy would keep the cached links.
        values = {name: getattr(self, name) for name in self.model_fields_set}
        return Topology.model_construct(**values, wired=[gateway, host])

    @cached_property
    def radio_pairs(self) -> list[tuple[str, str]]:
        if self.chain:
            return list(pairwise(self.chain))
        if self.ring:
            return list(pairwise([*self.ring, self.ring[0]]))
        if self.star:
            return [(self.star[0], leaf) for leaf in self.star[1:]]
        if self.full:
            return list(combinations(self.full, 2))
        if self.grid:
            across = [pair for row in self.grid for pair in pairwise(row)]
            down = [pair for rows in pairwise(self.grid) for pair in zip(*rows, strict=False)]
            return across + down
        if self.positions and self.links is None:
            reach = self.range if isinstance(self.range, float) else 0
            pairs = combinations(self.positions.items(), 2)
            return [(a, b) for (a, here), (b, there) in pairs if math.dist(here, there) <= reach]
        return list({frozenset((a, b)): (a, b) for a, b in self.links or []}.values())

    @cached_property
    def _neighbours(self) -> dict[str, list[str]]:
        neighbours: dict[str, list[str]] = {}
        for a, b in self.pairs:
            neighbours.setdefault(a, []).append(b)
            neighbours.setdefault(b, []).append(a)
        return neighbours

    @cached_property
    def _trees(self) -> dict[str, dict[str, str]]:
        return {}

    @property
    def roles(self) -> list[str]:
        one_way = (role for pair in self.one_way for role in pair)
        listed = self.full or [*(self.positions or self._neighbours), *one_way]
        return list(dict.fromkeys([*listed, *(self.wired or [])]))

    def neighbours(self, role: str) -> list[str]:
        return self._neighbours.get(role, [])

    def heard_by(self, role: str) -> list[str]:
        """Its neighbours, and those that it hears without being heard."""
        return [*self.neighbours(role), *(sender for sender, at in self.one_way if at == role)]

    def next_hops(self, destination: str) -> dict[str, str]:
        """For each role that can reach `destination`, its neighbour on a shortest path there.

        Nearer roles come first. Among equally short paths, the order of the file decides.
        """
        if self.full and not self.wired:
            others = [role for role in self.full if role != destination]
            return dict.fromkeys(others, destination) if destination in self.full else {}
        if destination not in self._trees:
            tree: dict[str, str] = {}
            frontier = deque([destination])
            while frontier:
                closer = frontier.popleft()
                for role in self.neighbours(closer):
                    if role != destination and role not in tree:
                        tree[role] = closer
                        frontier.append(role)
            self._trees[destination] = tree
        return self._trees[destination]

    def fewest_hops(self, source: str, destination: str) -> int | None:
        """Over the links that work one way too."""
        senders, hops = {destination}, 0
        while source not in senders:
            if (further := senders.union(*map(self.heard_by, senders))) == senders:
                return None
            senders, hops = further, hops + 1
        return hops

    def route(self, source: str, destination: str) -> list[str] | None:
        next_hops = self.next_hops(destination)
        if source not in next_hops:
            return None
        route = [source]
        while route[-1] != destination:
            route.append(next_hops[route[-1]])
        return route


def map_notes(topologies: Iterable[Mapping[str, Any]]) -> list[str]:
    """What was left out, of topologies as a run stores them."""
    cut = (each for each in topologies if each.get("left_out"))
    return list(dict.fromkeys(f"left out of {each['file']}: {each['left_out']}" for each in cut))
