"""Reads the text that a node has signed. msgspec reads samples four times as fast as Pydantic."""

import contextlib

import msgspec

from hoplab.model.wire.results import Batch, Sample


class _Samples(msgspec.Struct):
    samples: list[Sample]


_PARTS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_SAMPLES = msgspec.json.Decoder(_Samples)


def batch_in(payload: str | bytes) -> Batch:
    """As `Batch.model_validate_json`, which has the last word on all that msgspec refuses."""
    with contextlib.suppress(ValueError, RecursionError):
        samples = _SAMPLES.decode(payload).samples
        if all(0 <= each.step < 2**16 and 0 <= each.sequence < 2**32 for each in samples):
            rest = msgspec.json.encode({**_PARTS.decode(payload), "samples": []})
            return Batch.model_validate_json(rest).model_copy(update={"samples": samples})
    return Batch.model_validate_json(payload)


def samples_in(payload: str | bytes) -> list[Sample]:
    """Of a batch that `batch_in` has accepted before."""
    try:
        return _SAMPLES.decode(payload).samples
    except ValueError:
        return Batch.model_validate_json(payload).samples
