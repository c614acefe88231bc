"""A trial's topology as a still picture, for a report."""

from dataclasses import dataclass

from hoplab.engine.analysis.digest import link_states
from hoplab.engine.plan.schedule import tracks_of
from hoplab.experiment.experiment import Point
from hoplab.model.results.trial import TrialResult
from hoplab.output.layout import places_of, to_scale

_LARGEST, _LARGEST_WITH_NAMES = 300, 40
_STEP, _MARGIN = 130, 60


@dataclass(frozen=True)
class Drawing:
    width: float
    height: float
    places: dict[str, tuple[float, float]]
    links: list[tuple[str, str]]
    """Each is an SVG path and its state."""

    @property
    def is_dense(self) -> bool:
        return len(self.places) > _LARGEST_WITH_NAMES


def drawing(point: Point, trial: TrialResult, seed: int) -> Drawing | None:
    """Moving nodes are drawn where the trial began."""
    roles = list(trial.nodes) if point.mobility else point.topology.roles
    if not 0 < len(roles) <= _LARGEST:
        return None
    if point.mobility:
        tracks = tracks_of(point, roles, seed, trial.repeat)
        steps = to_scale({role: track[0][1:] for role, track in tracks.items()})
    else:
        steps = places_of(point, roles)
    left, top = (min(place[axis] for place in steps.values()) for axis in (0, 1))
    places = {
        role: (round((x - left) * _STEP + _MARGIN), round((y - top) * _STEP + _MARGIN))
        for role, (x, y) in steps.items()
    }
    links = []
    for (one, other), state in link_states(point, trial).items():
        if one in places and other in places:
            (x1, y1), (x2, y2) = places[one], places[other]
            # A leak bends, so as to pass the nodes in between.
            bend = f"Q{(x1 + x2) / 2 + 90 * (x1 == x2)} {(y1 + y2) / 2 - 90}" * (state == "leak")
            links.append((f"M{x1} {y1} {bend or 'L'} {x2} {y2}", state))
    width, height = (max(place[axis] for place in places.values()) + _MARGIN for axis in (0, 1))
    return Drawing(width, height, dict(places), links)
