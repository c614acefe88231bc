"""Which roles hear each other."""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import combinations, pairwise
from typing import Annotated, Self

from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from hoplab.model import limits
from hoplab.model.problems import quoted
from hoplab.model.section import Role, Section, Text, rarely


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


Seed = Annotated[int, Field(ge=0, le=limits.LARGEST_SEED)]
_SHAPES = ("chain", "ring", "star", "full", "grid", "links", "file", "random")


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
    """A NetJSON NetworkGraph or a GraphML file beside the experiment."""
    random: Geometric | None = rarely(None)
    """A random geometric graph."""

    @classmethod
    def of(cls, links: Iterable[Sequence[str]]) -> "Topology":
        """Unchecked, and may have no links."""
        return cls.model_construct(links=[list(link) for link in links])

    @model_validator(mode="after")
    def _one_shape(self, info: ValidationInfo) -> Self:
        given = [shape for shape in _SHAPES if getattr(self, shape) is not None]
        # A stored experiment also has the links that the file or the draw gave.
        is_from_file = "roles" in (info.context or {})
        is_resolved = not is_from_file and given in (["links", "file"], ["links", "random"])
        if len(given) != 1 and not is_resolved:
            found = f"found {' and '.join(given)}" if given else "found no shape"
            raise ValueError(f"{found}. Give exactly one of: {', '.join(_SHAPES)}.")
        return self

    @cached_property
    def pairs(self) -> list[tuple[str, str]]:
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
        return self.full or list(self._neighbours)

    def neighbours(self, role: str) -> list[str]:
        return self._neighbours.get(role, [])

    def next_hops(self, destination: str) -> dict[str, str]:
        """For each role that can reach `destination`, its neighbour on a shortest path there.

        Nearer roles come first. Among equally short paths, the order of the file decides.
        """
        if self.full:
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

    def route(self, source: str, destination: str) -> list[str] | None:
        next_hops = self.next_hops(destination)
        if source not in next_hops:
            return None
        route = [source]
        while route[-1] != destination:
            route.append(next_hops[route[-1]])
        return route
