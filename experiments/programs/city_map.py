"""Writes city.netjson: a made-up community mesh with the size and qualities of Freifunk Leipzig.

That network's map has 210 nodes and 413 links. Of those, 83 are tunnels to a few servers, and lose
nothing. Here, routers stand along streets, and the nearest pairs have the 330 other links.
"""

import json
import math
import random
import sys
from itertools import combinations
from typing import Any

ROUTERS, RADIO_LINKS, TUNNELS = 208, 330, {"server-1": 58, "server-2": 24}
# Of Leipzig's radio links: the quality at every twentieth of their number, up to the half.
QUANTILES = (0.06, 0.41, 0.55, 0.66, 0.73, 0.82, 0.87, 0.90, 0.94, 0.97, 1.0)
IN_TOWN, SEED = 150, 2

Link = tuple[str, str]
draw = random.Random(SEED)


def places() -> dict[str, tuple[float, float]]:
    """In metres. In town, each router stands near one of the last few. The others stand apart."""
    found = [(0.0, 0.0)]
    while len(found) < IN_TOWN:
        x, y = draw.choice(found[-4:])
        way, far = draw.uniform(0, math.tau), draw.uniform(40, 200)
        found.append((x + far * math.cos(way), y + far * math.sin(way)))
    found += [(draw.gauss(0, 3000), draw.gauss(0, 3000)) for _ in range(ROUTERS - IN_TOWN)]
    return {f"r{number}": place for number, place in enumerate(found, 1)}


def tunnels(routers: list[str], links: list[Link]) -> list[Link]:
    """Each island gets one, and the rest go to random routers."""
    island = {router: router for router in routers}
    for one, other in links:
        joined = island[other]
        island = {each: island[one] if own == joined else own for each, own in island.items()}
    ends = sorted(set(island.values()))
    servers = [server for server, count in TUNNELS.items() for _ in range(count)]
    ends += draw.sample([each for each in routers if each not in ends], len(servers) - len(ends))
    draw.shuffle(ends)
    return [*zip(servers, ends, strict=True), ("server-1", "server-2")]


def quality(rank: float) -> float:
    """`rank` runs from 0 for the worst direction of all to 1 for the best."""
    step, part = divmod(min(20 * rank, len(QUANTILES) - 1.001), 1)
    low, high = QUANTILES[int(step) : int(step) + 2]
    return round(low + part * (high - low), 2)


def main() -> None:
    at = places()
    length = {(a, b): math.dist(at[a], at[b]) for a, b in combinations(at, 2)}
    radio = sorted(length, key=length.__getitem__)[:RADIO_LINKS]
    # A long link tends to be a bad one, and its two directions differ.
    reach = {way: length[a, b] * draw.uniform(0.5, 1) for a, b in radio for way in ((a, b), (b, a))}
    worst_first = sorted(reach, key=reach.__getitem__, reverse=True)
    of = {way: quality(number / len(reach)) for number, way in enumerate(worst_first)}

    links = [{"source": a, "target": b, "cost": 1} for a, b in tunnels(list(at), radio)]
    for a, b in radio:
        own = {"neighbor_link_quality": of[a, b], "link_quality": of[b, a]}
        links.append({"source": a, "target": b, "cost": 1, "properties": own})
    nodes = [
        {"id": a, "properties": {"position": [round(x), round(y)]}} for a, (x, y) in at.items()
    ]
    lists: dict[str, list[Any]] = {
        "nodes": nodes + [{"id": server} for server in TUNNELS],
        "links": links,
    }
    sys.stdout.write(
        '{"type": "NetworkGraph", "protocol": "static", "version": null, "metric": null'
    )
    for name, items in lists.items():
        sys.stdout.write(f',\n"{name}": [\n' + ",\n".join(map(json.dumps, items)) + "]")
    print("}")


if __name__ == "__main__":
    main()
