"""Routes for the calendar."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from hoplab.engine.schedule.calendar import Reservation
from hoplab.model import limits
from hoplab.model.section import Name, Text
from hoplab.server.api.context import Body, Experimenter, Moment, Parts
from hoplab.server.store import reservations

router = APIRouter(prefix="/reservations", tags=["reservations"])


class NewReservation(Body):
    nodes: Annotated[list[Name], Field(min_length=1, max_length=limits.ROLES)]
    start: Moment | None = None
    """Default: now."""
    end: Moment
    note: Annotated[Text, Field(max_length=200)] = ""


@router.get("")
async def list_reservations(parts: Parts) -> list[Reservation]:
    """Those that are not over, the earliest first."""
    return await parts.database(reservations.coming)


@router.post("", status_code=201)
async def reserve(parts: Parts, caller: Experimenter, new: NewReservation) -> Reservation:
    """Keeps nodes for the caller's runs: all of them, or none."""
    made = await parts.database(reservations.add, caller, new.nodes, new.start, new.end, new.note)
    parts.dispatcher.wake()
    return made


@router.delete("/{reservation}")
async def give_up(parts: Parts, caller: Experimenter, reservation: str) -> Reservation:
    """Cancels a reservation."""
    removed = await parts.database(reservations.remove, caller, reservation)
    parts.dispatcher.wake()
    return removed
