"""The fast ways to read and write samples give what the plain ones do."""

import csv
import io
import json

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from hoplab.engine.analysis import reports
from hoplab.model.wire.payloads import batch_in, outline_of, samples_in
from hoplab.model.wire.results import Batch, Sample
from hoplab.output.export import _Samples
from hoplab.output.table import as_frame, blocks_of, write_csv, write_parquet

HEAD = {"protocol": 1, "run": "r", "trial": 0, "role": "a", "number": 0}
HEAD |= {"steps": [], "claims": [], "end": None}
SAMPLE = {"step": 2, "metric": "m", "sequence": 0, "time_s": 0.5, "value": None, "detail": {}}
NUMBERS = (
    st.floats(allow_nan=False, allow_infinity=False) | st.floats(-1e17, 1e17) | st.floats(0, 1e-3)
)
TEXTS = st.text('ab,"\r\n=-é ', max_size=4)
SAMPLES = st.builds(
    Sample,
    step=st.integers(2, 3),
    metric=TEXTS,
    sequence=st.integers(0, 2**32 - 1),
    time_s=NUMBERS,
    value=st.none() | NUMBERS,
    detail=st.dictionaries(st.sampled_from(["late_ms", "held_ms", "role", "value"]), NUMBERS),
)
BATCHES = st.lists(st.tuples(TEXTS | st.integers(0, 9), st.lists(SAMPLES, min_size=1)), min_size=1)


@given(
    st.dictionaries(
        st.sampled_from([*SAMPLE, "newer"]),
        st.sampled_from([-1, 1, 1.0, 1.5, 2**16, 2**32, 10**400, "1", True, None, [], {"a": 1}])
        | st.sampled_from([float("nan"), float("inf"), {"a": None}, "\ud800"]),
        max_size=2,
    ),
    st.sampled_from([{}, {"trial": "x"}, {"newer": [1]}]),
)
def test_a_payload_is_read_or_refused_as_its_model_does(odd_sample, odd_head):
    payload = json.dumps(HEAD | {"samples": [SAMPLE, SAMPLE | odd_sample]} | odd_head)
    try:
        expected = Batch.model_validate_json(payload)
    except ValidationError:
        with pytest.raises(ValidationError):
            batch_in(payload)
    else:
        assert (batch_in(payload), samples_in(payload)) == (expected, expected.samples)
        steps = {sample.step for sample in expected.samples}
        assert outline_of(payload) == (expected.model_copy(update={"samples": []}), steps)


@pytest.mark.parametrize("payload", ["", "[]", '{"samples": [], "x": ' + "[" * 10**5])
def test_what_is_no_batch_is_refused(payload):
    with pytest.raises(ValidationError):
        batch_in(payload)


def test_batches_that_find_no_room_give_the_same_and_are_read_only_when_asked(monkeypatch):
    monkeypatch.setattr(reports, "_SAMPLES_IN_MEMORY", 3)
    cache, read_again = reports.BatchCache(), []
    for number in range(4):
        samples = [SAMPLE | {"step": 2 + number}, SAMPLE | {"value": number}]
        text = json.dumps(HEAD | {"number": number, "samples": samples}).encode()
        stored = cache.add_checked(text, lambda n=number, own=text: read_again.append(n) or own)
        assert (stored.head.number, stored.sampled_steps) == (number, {2, 2 + number})
        assert number not in read_again
        assert stored.samples() == samples_in(text)
    assert read_again == [1, 2, 3]


def table_and_rows(batches):
    blocks, rows = [], []
    for param, samples in batches:
        heads = {2: {"param": param, "role": "a"}, 3: {"param": param, "named": True, "role": "a"}}
        blocks.append(_Samples({each.step: heads[each.step] for each in samples}, samples))
        for each in samples:
            row = heads[each.step] | {"metric": each.metric, "sequence": each.sequence}
            row |= {"time_s": each.time_s, "value": each.value}
            rows.append(row | {key: v for key, v in each.detail.items() if key not in row})
    keys = list(dict.fromkeys(key for row in rows for key in row))
    return blocks.__iter__, [{key: row.get(key) for key in keys} for row in rows]


@given(BATCHES)
def test_csv_is_what_pythons_own_writer_gives(batches):
    table, rows = table_and_rows(batches)
    writer = csv.writer(expected := io.StringIO())
    writer.writerow(rows[0])
    for row in rows:
        is_formula = [isinstance(v, str) and v.startswith(tuple("=-\r")) for v in row.values()]
        writer.writerow(
            f"'{v}" if bad else v for v, bad in zip(row.values(), is_formula, strict=True)
        )
    for same in (table, lambda: blocks_of(iter(rows))):
        write_csv(same, out := io.BytesIO())
        assert out.getvalue().decode() == expected.getvalue()


@given(BATCHES)
def test_parquet_and_frames_hold_each_value(batches):
    table, rows = table_and_rows(batches)
    frame = as_frame(table).astype(object)
    assert frame.where(frame.notna(), None).to_dict("records") == rows
    write_parquet(table, out := io.BytesIO())
    if len({type(row["param"]) for row in rows}) > 1:
        rows = [row | {"param": str(row["param"])} for row in rows]
    assert pyarrow.parquet.read_table(pyarrow.BufferReader(out.getvalue())).to_pylist() == rows
