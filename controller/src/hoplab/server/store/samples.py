"""A batch's samples as one row of arrays, which spares a row and its index entries for each."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from heapq import merge
from itertools import islice
from operator import attrgetter
from uuid import UUID

import msgspec
from sqlalchemy import select, text
from sqlalchemy.orm import Session

from hoplab.engine.plan.layout import FIRST_MEASUREMENT_STEP
from hoplab.errors import Refusal
from hoplab.model.results.run import StoredSample
from hoplab.model.wire import results
from hoplab.model.wire.payloads import samples_in
from hoplab.server.store.tables import Batch, SampleColumns

_IDS_PER_BATCH = 2**22
"""More samples than fit in the largest upload, or in a part of a bundle."""
_INSERT = text("""
    INSERT INTO sample_columns
        (batch_id, first_id, last_id, ids, measurements, metrics, sequences, times, readings)
    SELECT :batch, first_id, last_id, ARRAY(SELECT generate_series(first_id, last_id)),
        CAST(:measurements AS integer[]),
        ARRAY(SELECT (CAST(:names AS text[]))[unnest(CAST(:metrics AS integer[]))]),
        CAST(:sequences AS bigint[]), CAST(:times AS float8[]), CAST(:readings AS float8[])
    FROM (VALUES (CAST(:first AS bigint), CAST(:last AS bigint))) AS own(first_id, last_id)""")
_STEPS = text("""
    SELECT plans -> CAST(:role AS text) -> 'steps' FROM trials
    WHERE run_id = :run AND index = :trial""")


def _array(numbers: Sequence[float | None]) -> str:
    """As PostgreSQL reads one. psycopg would convert each number in Python."""
    return f"{{{msgspec.json.encode(numbers)[1:-1].decode()}}}"


def add(session: Session, run: UUID, batch_id: int, batch: results.Batch) -> None:
    samples, first = batch.samples, batch_id * _IDS_PER_BATCH
    places = {name: n for n, name in enumerate({each.metric for each in samples}, 1)}
    if any("\0" in name for name in places):
        raise Refusal("a sample's name holds a NUL")
    delays = _delays(session, run, batch)
    times = [each.common_time_s(delays) if delays else each.time_s for each in samples]
    values = {
        "batch": batch_id,
        "first": first,
        "last": first + len(samples) - 1,
        "measurements": _array([each.step - FIRST_MEASUREMENT_STEP for each in samples]),
        "names": list(places),
        "metrics": _array([places[each.metric] for each in samples]),
        "sequences": _array([each.sequence for each in samples]),
        "times": _array(times),
        "readings": _array([each.value for each in samples]),
    }
    session.execute(_INSERT, values)


def _delays(session: Session, run: UUID, batch: results.Batch) -> dict[int, float]:
    """By step, in seconds. Relays need none, which spares reading the plans of a large trial."""
    if all(results.OF_THE_PACKET_PATH in sample.detail for sample in batch.samples):
        return {}
    which = {"run": run, "trial": batch.trial, "role": batch.role}
    steps = enumerate(session.connection().scalar(_STEPS, which) or [])
    return {number: step["delay_ms"] / 1000 for number, step in steps if step.get("delay_ms")}


def page(session: Session, run: UUID, after: int, limit: int) -> list[StoredSample]:
    """In the order of the ids. Those that an earlier release gave to two batches may alternate."""
    later = select(SampleColumns.batch_id, SampleColumns.first_id).join(Batch)
    later = later.where(Batch.run_id == run, SampleColumns.last_id > after)
    found: list[StoredSample] = []
    for batch, first in session.execute(later.order_by(SampleColumns.first_id)).all():
        if len(found) == limit and first > found[-1].id:
            break
        own = _of_batch(session, batch, after)
        found = list(islice(merge(found, own, key=attrgetter("id")), limit))
    return found


def _of_batch(session: Session, batch_id: int, after: int) -> Iterator[StoredSample]:
    wanted = select(SampleColumns.ids, SampleColumns.times, Batch.trial, Batch.role, Batch.payload)
    stored = session.execute(wanted.join_from(SampleColumns, Batch).filter_by(id=batch_id)).first()
    if not stored:
        return
    each = zip(stored.ids, stored.times, samples_in(stored.payload), strict=True)
    for number, time, sample in islice(each, bisect_right(stored.ids, after), None):
        yield StoredSample(
            id=number,
            batch_id=batch_id,
            trial=stored.trial,
            role=stored.role,
            measurement=sample.step - FIRST_MEASUREMENT_STEP,
            metric=sample.metric,
            sequence=sample.sequence,
            time_s=time,
            value=sample.value,
            detail=sample.detail,
        )
