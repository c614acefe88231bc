"""A watchdog and a pathrater, after Marti, Giuli, Lai and Baker, "Mitigating Routing Misbehavior in
Mobile Ad Hoc Networks".

The source writes a packet's route into the trailer. Each node listens for its next hop to pass the
packet on, and reports one that often fails to. Sources then prefer routes without that node.
The paper learns routes by DSR. Here, nodes tell their neighbours all the links that they know.
"""

import json
import os
import sys
import time
from collections import Counter
from collections.abc import Iterator
from statistics import fmean
from typing import Any

ME = os.environ["HOPLAB_ROLE"]
NEIGHBOURS = json.loads(os.environ["HOPLAB_NEIGHBOURS"])
ROLES = list(json.loads(os.environ["HOPLAB_ADDRESSES"]))
WATCH_SECONDS, TOLERATED_FAILURES, LONGEST_ROUTE = 0.1, 4, 8
# The paper's ratings: of oneself, of a new node, at most, of a cheat, and for 200 ms of use.
OWN, NEUTRAL, BEST, MISBEHAVING, GAIN = 1.0, 0.5, 0.8, -100, 0.01

Reply = dict[str, Any]
links: dict[str, list[str]] = {ME: NEIGHBOURS}
ratings: dict[str, float] = {}
rated_at: dict[str, float] = {}
accused: set[str] = set()
failures: Counter[str] = Counter()


def routes(route: list[str], to: str) -> Iterator[list[str]]:
    if route[-1] == to:
        yield route
    elif len(route) < LONGEST_ROUTE:
        for onward in links.get(route[-1], []):
            yield from routes([*route, onward], to) if onward not in route else []


def rating(role: str) -> float:
    return OWN if role == ME else MISBEHAVING if role in accused else ratings.get(role, NEUTRAL)


def best_route(to: str) -> list[str]:
    route = max(routes([ME], to), key=lambda r: (fmean(map(rating, r)), -len(r)), default=[])
    now = time.monotonic()
    for role in route[1:]:
        if now >= rated_at.get(role, 0) + 0.2:
            ratings[role], rated_at[role] = min(ratings.get(role, NEUTRAL) + GAIN, BEST), now
    return route


def news() -> Reply:
    data = json.dumps({"links": links, "accused": sorted(accused)}).encode().hex()
    return {"send": [{"to": neighbour, "data": data} for neighbour in NEIGHBOURS]}


def watch_name(relay: str, event: dict[str, Any]) -> str:
    return json.dumps([relay, *(event[k] for k in ("source", "destination", "step", "sequence"))])


def pass_on(event: dict[str, Any]) -> Reply:
    route = [ROLES[number] for number in bytes.fromhex(event["trailer"])]
    if event["event"] == "send" and event["measured"]:
        route = best_route(event["destination"])
    if not route:
        return {}
    onward = route[route.index(ME) + 1]
    reply: Reply = {"next_hop": onward, "trailer": bytes(map(ROLES.index, route)).hex()}
    if onward != event["destination"]:
        reply["timers"] = {watch_name(onward, event): WATCH_SECONDS}
    return reply


def on_silence(relay: str) -> Reply:
    failures[relay] += 1
    if failures[relay] != TOLERATED_FAILURES + 1:
        return {}
    print(f"{relay} does not pass packets on", file=sys.stderr)
    accused.add(relay)
    return news()


def on_message(told: dict[str, Any]) -> Reply:
    is_new = not (links.keys() >= told["links"].keys() and accused >= set(told["accused"]))
    links.update(told["links"])
    accused.update(told["accused"])
    return news() if is_new else {}


def decide(event: dict[str, Any]) -> Reply:
    match event:
        case {"event": "start"} | {"event": "timer", "name": "repeat"}:
            # A neighbour may not have started yet, and messages can be lost.
            return news() | {"timers": {"repeat": 1}}
        case {"event": "timer", "name": name}:
            return on_silence(json.loads(name)[0])
        case {"event": "message", "data": data}:
            return on_message(json.loads(bytes.fromhex(data)))
        case {"event": "overhear", "from": relay}:
            return {"timers": {watch_name(relay, event): None}}
        case {"event": "send" | "forward"}:
            return pass_on(event)
    return {}


for line in sys.stdin:
    print(json.dumps(decide(json.loads(line))), flush=True)
