"""Traffic between pairs of roles that are drawn by the length of their route."""

from collections import defaultdict
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from hoplab.model import limits
from hoplab.model.section import Section
from hoplab.model.topology import Seed, Topology
from hoplab.model.units import Share
from hoplab.util.seeded_random import draw

Hops = Annotated[int, Field(ge=1, le=limits.HOPS)]


def _one_length(value: Any) -> Any:
    return value if isinstance(value, dict | list | None) else {value: 1}


class Pairs(Section):
    """In place of `from` and `to`: the measurement is taken once for each drawn pair."""

    count: Annotated[int, Field(ge=1, le=limits.MEASUREMENTS)] = 1
    """How many pairs."""
    hops: Annotated[
        dict[Hops, Share] | None,
        BeforeValidator(_one_length, json_schema_input_type=dict[Hops, Share] | Hops | None),
    ] = None
    """A route length, or shares by length. Default: every pair is as likely."""
    seed: Seed = 1
    """The seed for drawing the pairs."""

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if self.hops is not None and abs((total := sum(self.hops.values())) - 1) > 0.011:
            raise ValueError(f"the shares of hops add up to {total:.0%}, not 100%.")
        return self

    def drawn(self, topology: Topology) -> list[tuple[str, str]]:
        """No pair comes twice in one direction."""
        by_length, chosen = _by_length(topology), list[tuple[str, str]]()
        by_length[0] = [pair for length in sorted(by_length) for pair in by_length[length]]
        for length, count in self._counts().items():
            if len(left := by_length[length]) < count:
                kind = f" {length} hops apart" if length else ""
                raise ValueError(
                    f"the topology has {len(left)} pairs{kind}, and {count} are asked."
                )
            for _ in range(count):
                chosen.append(left.pop(draw(f"{self.seed}:pair:{len(chosen)}", 8) % len(left)))
        return chosen

    def _counts(self) -> dict[int, int]:
        """By largest remainder. The length 0 stands for any."""
        shares = dict(sorted((self.hops or {0: 1.0}).items()))
        exact = {n: self.count * share / sum(shares.values()) for n, share in shares.items()}
        counts = {length: int(part) for length, part in exact.items()}
        neediest = sorted(exact, key=lambda length: counts[length] - exact[length])
        for length in neediest[: self.count - sum(counts.values())]:
            counts[length] += 1
        return counts


def _by_length(topology: Topology) -> defaultdict[int, list[tuple[str, str]]]:
    pairs = defaultdict(list)
    for destination in topology.roles:
        lengths = {destination: 0}
        for role, closer in topology.next_hops(destination).items():
            lengths[role] = lengths[closer] + 1
            pairs[lengths[role]].append((role, destination))
    return pairs
