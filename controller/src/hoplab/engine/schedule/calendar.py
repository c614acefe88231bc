"""A reservation, as the API gives it."""

from datetime import datetime, timedelta
from uuid import UUID

from hoplab.model.results.base import Result

LONGEST = timedelta(days=14)
FARTHEST = timedelta(days=366)


class Reservation(Result):
    id: UUID
    owner: str
    nodes: list[str]
    start: datetime
    end: datetime
    note: str
