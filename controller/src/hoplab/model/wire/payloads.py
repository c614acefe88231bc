"""Reads the text that a node has signed. msgspec reads samples four times as fast as Pydantic."""

import contextlib

import msgspec

from hoplab.model.wire.results import Batch, Sample


class _Step(msgspec.Struct, gc=False):
    step: int


class _Samples(msgspec.Struct):
    samples: list[Sample]


_PARTS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_SAMPLES = msgspec.json.Decoder(_Samples)
_STEPS = msgspec.json.Decoder(list[_Step])


def _head(parts: dict[str, msgspec.Raw]) -> Batch:
    return Batch.model_validate_json(msgspec.json.encode({**parts, "samples": []}))


def batch_in(payload: str | bytes) -> Batch:
    """As `Batch.model_validate_json`, which has the last word on all that msgspec refuses."""
    with contextlib.suppress(ValueError, RecursionError):
        samples = _SAMPLES.decode(payload).samples
        return _head(_PARTS.decode(payload)).model_copy(update={"samples": samples})
    return Batch.model_validate_json(payload)


def samples_in(payload: str | bytes) -> list[Sample]:
    with contextlib.suppress(ValueError, RecursionError):
        return _SAMPLES.decode(payload).samples
    return Batch.model_validate_json(payload).samples


def outline_of(payload: str | bytes) -> tuple[Batch, frozenset[int]]:
    """A batch without its samples, and their steps. Only for one that `batch_in` has accepted."""
    with contextlib.suppress(ValueError, RecursionError):
        parts = _PARTS.decode(payload)
        return _head(parts), frozenset({each.step for each in _STEPS.decode(parts["samples"])})
    batch = Batch.model_validate_json(payload)
    return batch.model_copy(update={"samples": []}), frozenset(s.step for s in batch.samples)
