"""A failure's kind decides what follows from it, and its wording does not."""

import pytest

from hoplab.engine.analysis.measured import causes_first
from hoplab.model.wire.failures import Failure
from hoplab.model.wire.messages import Released
from hoplab.model.wire.results import TrialEnd


def end(**fields):
    return TrialEnd.model_validate({"packets": [], "mtu": None} | fields)


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("cannot set up: nft failed", "setup"),
        ("out of step: b is silent", "out_of_step"),
        ("serve.py ended with status 1: cannot set up", "other"),
    ],
)
def test_an_earlier_agents_text_gives_the_kind(text, kind):
    assert end(error=text).failure == (kind, text)


def test_a_kind_outweighs_the_wording():
    assert end(error="cannot set up my cache", error_kind="other").failure.kind == "other"
    assert end(error="reworded", error_kind="setup").failure.kind == "setup"
    assert Released(run="r", reason="its lease lapsed", kind="other").failure.kind == "other"
    assert Released(run="r", reason="its lease lapsed").failure.kind == "lease_lapsed"


def test_a_later_agents_kind_is_no_error():
    assert end(error="x", error_kind="solar_flare").failure.kind == "other"


def test_the_cause_is_named_before_its_consequences():
    failures = {"a": Failure("out_of_step", "lost b"), "b": Failure("other", "disk full")}
    assert causes_first(failures) == ["b: disk full", "a: lost b"]
