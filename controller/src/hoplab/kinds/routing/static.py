from hoplab.kinds.routing.base import RoutingDaemon


class Static(RoutingDaemon):
    """The plan holds the shortest paths."""

    name = "static"
    ability = None
