"""Forgeries that a new manifest signs, in bundles of an earlier analysis and of today's."""

import io
import json
import zipfile
from pathlib import Path

import pytest

from hoplab.engine.analysis.summary import concluded
from hoplab.errors import BadInput
from hoplab.experiment.experiment import Experiment
from hoplab.model.results.run import RunResult
from hoplab.model.results.versions import ANALYSIS
from hoplab.output.bundle import archive
from hoplab.output.bundle.verify import verify
from hoplab.server.auth.keys import Keys
from tests.support.rejudged import rejudged

BUNDLE = Path(__file__).parents[2] / "tests/released/database-4/run.hoplab"


@pytest.fixture
def forged(tmp_path):
    def check(change, *, today=False):
        with zipfile.ZipFile(BUNDLE) as opened:
            parts = {name: opened.read(name) for name in opened.namelist()}
        authority = archive.Manifest.model_validate_json(parts.pop("manifest.json")).authority
        del parts["manifest.sig"]
        result = json.loads(parts["result.json"])
        if today:
            result = concluded(rejudged(BUNDLE)).model_dump(mode="json")
        change(result)
        parts["result.json"] = json.dumps(result).encode()
        out, forger = io.BytesIO(), Keys(tmp_path)
        archive.pack(out, parts.items(), authority, forger.authority_key, forger.sign)
        return verify(out, "forged")

    return check


def at(result, path):
    for key in path.split():
        result = result[int(key) if isinstance(result, list) else key]
    return result


@pytest.mark.parametrize("today", [False, True])
@pytest.mark.parametrize(
    ("path", "change", "complaint"),
    [
        ("trials 0 measurements 0 metrics error", {"mean": 9.0}, "metrics.error.mean is 9.0"),
        ("trials 0 measurements 0 metrics label", {"max": 9.0}, "metrics.label.max is 9.0"),
        ("trials 0 measurements 3 rtt_ms", {"median": 1.0}, "rtt_ms.median is 1.0"),
        ("trials 0 measurements 3", {"made_up": 1}, "made_up is 1, but the samples give no such"),
        ("trials 0 measurements 3", {"error": "no"}, "measurements[3].error is no"),
        ("trials 0 measurements 3", "loss", "measurements[3].loss is left out"),
        ("trials 0 measurements 0 metrics", "error", "metrics.error is left out"),
        ("trials 0 nodes", "b", "nodes.b is left out"),
        ("trials 0", "ledger", "trial 0.ledger is left out"),
        ("trials 0", "energy", "trial 0.energy is left out"),
        ("summary", 0, "summary is"),
    ],
)
def test_a_figure_that_is_altered_or_left_out_is_named(forged, today, path, change, complaint):
    def forge(result):
        part = at(result, path)
        part.update(change) if isinstance(change, dict) else part.pop(change)

    found = forged(forge, today=today)
    assert (found.authentic, found.verified, found.recomputed) == (True, False, False)
    assert complaint in found.problems[0]


def test_a_result_of_today_is_recomputed_and_cannot_pass_for_an_earlier_one(forged):
    found = forged(lambda _: None, today=True)
    assert (found.recomputed, found.analysis, found.corrections) == (True, ANALYSIS, [])

    def backdate(result):
        for part in (result, *result["trials"]):
            part["analysis"] = 1

    assert "claims analysis 1" in forged(backdate, today=True).problems[0]
    warned = forged(lambda result: result["trials"][0]["warnings"].append("x"), today=True)
    assert "trial 0.warnings is" in warned.problems[0]


def test_a_later_release_may_add_fields_but_not_change_figures(forged):
    def add_fields(result):
        for part in (result, *result["trials"]):
            part["analysis"] = ANALYSIS + 1
        for path in ("", "trials 0", "trials 0 measurements 1", "experiment points 0 measure 1"):
            at(result, path)["later"] = 1

    def change_one(result):
        add_fields(result)
        at(result, "trials 0 measurements 3")["loss"] = 0.5

    assert forged(add_fields, today=True).verified
    assert "Upgrade it" in forged(change_one, today=True).problems[0]


def test_an_experiment_with_later_keys_is_read_but_not_run():
    stored = RunResult.model_validate_json(zipfile.ZipFile(BUNDLE).read("result.json")).experiment
    known = Experiment.stored(stored)
    for path in ("", "nodes a", "points 0", "points 0 protocol", "points 0 measure 1"):
        at(stored, path)["later"] = {"key": 1}
    assert Experiment.stored(stored) == known
    with pytest.raises(BadInput, match="may need an upgrade"):
        Experiment.stored(stored, to_run=True)
