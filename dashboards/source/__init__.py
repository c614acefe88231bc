"""The Grafana dashboards, as code. `make dashboards` writes their JSON."""

import json

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from . import fleet, live, results

_BUILDERS = (
    fleet.fleet,
    live.live,
    results.run,
    results.compare,
    results.routing,
    results.cost,
    results.paper,
)


def files() -> dict[str, str]:
    """Each file's text, by its name."""
    written = {}
    for build in _BUILDERS:
        board = json.loads(JSONEncoder().encode(build().build()))
        for number, panel in enumerate(board["panels"], 1):
            panel["id"] = number
        # The SDK puts every link in a menu, and cannot be told not to.
        for link in board["links"]:
            del link["placement"]
        written[f"{build.__name__}.json"] = json.dumps(board, indent=1, sort_keys=True) + "\n"
    return written
