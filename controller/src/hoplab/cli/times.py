"""Durations and moments on the command line."""

import contextlib
from datetime import datetime, time, timedelta

from hoplab.errors import BadInput

_LONGEST = timedelta(days=3660)


def duration(option: str, text: str) -> timedelta:
    from hoplab.model.units import DURATION, SECOND

    try:
        seconds = DURATION.parse(text) // SECOND
    except ValueError as error:
        raise BadInput(f"{option}: {error}") from None
    if not 1 <= seconds <= _LONGEST.total_seconds():
        raise BadInput(f"{option}: use 1s to {_LONGEST.days}d.")
    return timedelta(seconds=seconds)


def past(option: str, text: str, *, whole_day: bool = False) -> datetime:
    """A local date or time, or how long ago. With `whole_day`, a date stands for its end."""
    from hoplab.model.problems import quoted

    with contextlib.suppress(BadInput):
        return datetime.now().astimezone() - duration(option, text)
    with contextlib.suppress(ValueError, OverflowError, OSError):
        found = datetime.fromisoformat(text.strip().upper())
        is_date = ":" not in text and found.time() == time()
        return (found + timedelta(whole_day and is_date)).astimezone()
    raise BadInput(f'{option}: expected 2031-05-17, "2031-05-17 14:00" or 3d, not {quoted(text)}.')


def moment(option: str, text: str, after: datetime) -> datetime:
    """In local time, unless it names a zone. A time of day is its next coming."""
    from hoplab.model.problems import quoted

    written = text.strip().upper()
    if ":" in written[:3]:
        with contextlib.suppress(ValueError):
            clock = time.fromisoformat(written if written[2] == ":" else f"0{written}")
            today = after.astimezone(clock.tzinfo).date()
            days = (
                datetime.combine(today + timedelta(more), clock).astimezone() for more in (0, 1)
            )
            # The minute that has just begun still counts.
            return next(each for each in days if each + timedelta(minutes=1) > after)
    try:
        return after if written == "NOW" else datetime.fromisoformat(written).astimezone()
    except (ValueError, OverflowError, OSError):
        why = f'expected a time such as 14:00 or "2031-05-17 14:00", not {quoted(text)}.'
        raise BadInput(f"{option}: {why}") from None
