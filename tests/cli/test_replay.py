"""Intervals, expectations, replays, bundles and exports, as a user meets them."""

import csv
import io
import json
import random
import statistics
import zipfile

import pyarrow.parquet
import pytest

from hoplab.errors import BadInput
from hoplab.output.bundle import archive
from hoplab.output.bundle import verify as verifying
from hoplab.server.auth.keys import Keys
from tests.support.harness import rtt

pytestmark = pytest.mark.alone

EXPERIMENT = {
    "name": "=cost",
    "medium": {"delay": "2ms"},
    "protocol": "$p",
    "sweep": {"p": ["plain", "scp", "cashnet"]},
    "measure": [rtt(6, "20ms")],
    "repeat": 2,
}


@pytest.fixture(scope="module")
def run(hoplab):
    return hoplab.run(**EXPERIMENT)


@pytest.fixture(scope="module")
def bundle(hoplab, run):
    path = hoplab.folder / "run.hoplab"
    hoplab("export", run["id"], "--format", "bundle", "-o", path)
    return path


def verify(data):
    return verifying.verify(io.BytesIO(data), "x")


def parts_of(bundle):
    with zipfile.ZipFile(bundle) as opened:
        return {name: opened.read(name) for name in opened.namelist()}


def zipped(path, parts):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as opened:
        for name, content in parts.items():
            opened.writestr(name, content)
    return path


def edited(parts, name, change):
    document = json.loads(parts[name])
    change(document)
    return parts | {name: json.dumps(document).encode()}


def test_the_summary_pairs_each_protocol_with_the_first(run, hoplab):
    medians = [trial["measurements"][0]["rtt_ms"]["median"] for trial in run["trials"]]
    plain, scp, _ = (row for row in run["summary"] if row["figure"] == "rtt_ms.median")
    differences = [medians[2] - medians[0], medians[3] - medians[1]]
    assert plain["added"] is None and plain["mean"] == pytest.approx(statistics.mean(medians[:2]))
    half = 12.7062 * statistics.stdev(differences) / 2**0.5
    assert scp["added"]["high"] == pytest.approx(statistics.mean(differences) + half, rel=1e-4)
    assert "95% interval" in hoplab("show", run["id"]).stdout


def test_a_missed_expectation_gives_exit_status_1(hoplab):
    expect = [{"figure": "loss", "below": "1%"}, {"figure": "hops", "above": 4}]
    run = hoplab.run(status=1, measure=[rtt(5)], expect=expect)
    assert (run["status"], [each["met"] for each in run["expectations"]]) == (
        "succeeded",
        [True, False],
    )
    assert "hops of measure[0] is 3; expected at least 4" in hoplab("show").stdout
    assert hoplab.run(measure=[rtt(5)], expect=expect[:1])["expectations"][0]["met"]


def test_until_stops_when_narrow_and_warns_at_its_cap(hoplab, tmp_path):
    early = hoplab.run(measure=[rtt(3)], until={"within": "1%", "at_most": 20, "figure": "hops"})
    assert (len(early["trials"]), early["trials_planned"], early["warnings"]) == (5, 5, [])
    hoplab("export", "latest", "-o", tmp_path / "early")
    hoplab("verify", tmp_path / "early")
    capped = hoplab.run(measure=[rtt(3)], until={"within": 1e-9, "at_most": 6})
    assert len(capped["trials"]) == 6 and "after 6 repetitions" in capped["warnings"][0]


def test_a_replay_has_the_same_experiment_order_and_nodes(hoplab, run):
    again = hoplab.json("replay", run["id"][:8])
    assert (again["experiment"], again["nodes"]) == (run["experiment"], run["nodes"])
    assert [t["position"] for t in again["trials"]] == [t["position"] for t in run["trials"]]
    assert [row["reference"] for row in again["comparison"]] == [r["mean"] for r in run["summary"]]
    assert (again["replay_of"], again["differences"]) == (run["id"], [])


def test_compare_names_what_moved_and_what_differed(hoplab, run, bundle):
    slower = hoplab.run(**EXPERIMENT | {"medium": {"delay": "50ms"}})
    found = hoplab.json("compare", bundle, slower["id"])
    median, *_, loss = found["comparison"][:5]
    assert (median["verdict"], loss["verdict"]) == ("moved", "agrees")
    assert median["change"]["mean"] == pytest.approx(6 * 48, rel=0.05)
    assert {"what": "points[0].medium.delay", "reference": "2ms", "value": "50ms"} in found[
        "differences"
    ]
    assert "MOVED" in hoplab("compare", run["id"], "latest").stdout


def test_another_lab_verifies_imports_and_replays_a_bundle(fresh, run, bundle):
    found = fresh.json("verify", bundle)
    assert (found["verified"], found["trials"]) == (True, 6) and not fresh.home.exists()
    assert [key["public_key"] for key in found["keys"][1:]] == [
        node["public_key"] for node in run["nodes"].values()
    ]
    again = fresh.json("replay", bundle)
    assert "nodes.a.public_key" in [each["what"] for each in again["differences"]]
    fresh("import", bundle)
    assert fresh.json("show", run["id"]) == run | {"imported": True}
    fresh("export", run["id"], "-o", fresh.folder / "copy")
    assert (fresh.folder / "copy").read_bytes() == bundle.read_bytes()


def test_every_altered_or_missing_part_is_named(bundle, tmp_path):
    parts = parts_of(bundle)
    for name, content in parts.items():
        others = {key: value for key, value in parts.items() if key != name}
        for changed in (others, parts | {name: content + b" "}):
            found = verify(zipped(tmp_path / "x", changed).read_bytes())
            assert not found.verified and name.removesuffix(".sig") in found.problems[0]
    found = verify(zipped(tmp_path / "x", parts | {"more": b""}).read_bytes())
    assert found.problems == ["more was added"]


def alter_a_figure(result):
    result["trials"][0]["measurements"][0]["rtt_ms"]["median"] /= 2


def alter_a_sample(batches):
    batches["a"][0]["payload"] = batches["a"][0]["payload"].replace('"value":', '"value":1', 1)


@pytest.mark.parametrize(
    ("name", "change", "complaint"),
    [
        ("result.json", alter_a_figure, "trial 0.measurements[0].rtt_ms.median is"),
        ("result.json", lambda result: result["summary"][0].update(low=1.0), "summary[0].low is"),
        ("result.json", lambda result: result["trials"].pop(), "not every trial"),
        ("trials/2/batches.json", alter_a_sample, "trial 2, role a: batch 0 was altered"),
        ("trials/2/batches.json", lambda batches: batches["b"].pop(), "role b: a batch is missing"),
    ],
)
def test_a_new_manifest_does_not_hide_a_forgery(hoplab, bundle, tmp_path, name, change, complaint):
    parts, forger = edited(parts_of(bundle), name, change), Keys(tmp_path)
    authority = archive.Manifest.model_validate_json(parts.pop("manifest.json")).authority
    del parts["manifest.sig"]
    with (tmp_path / "x").open("w+b") as out:
        archive.pack(out, parts.items(), authority, forger.authority_key, forger.sign)
    assert complaint in hoplab("verify", tmp_path / "x", status=1).stdout


def test_damaged_oversized_and_newer_bundles_are_refused_cleanly(hoplab, bundle, tmp_path):
    whole, parts = bundle.read_bytes(), parts_of(bundle)
    (tmp_path / "cut").write_bytes(whole[:-100])
    newer = edited(parts, "manifest.json", lambda manifest: manifest.update(version=99))
    for path, complaint in (
        (tmp_path / "cut", "cut short"),
        (zipped(tmp_path / "new", newer), "format 99"),
        (zipped(tmp_path / "big", parts | {"result.json": bytes(2**28 + 1)}), "256 MiB"),
    ):
        assert complaint in hoplab("import", path, status=2).stderr

    dice, refused = random.Random(1), 0
    for _ in range(100):
        damaged = bytearray(whole)
        damaged[dice.choice([dice.randrange(len(whole)), -dice.randrange(1, 1200)])] ^= 0x55
        try:
            refused += not verify(bytes(damaged)).verified
        except BadInput:
            refused += 1
    # The others fell on dates and other fields of the ZIP format that carry nothing.
    assert refused > 60


def test_csv_and_parquet_hold_the_same_tidy_samples(hoplab, run, tmp_path):
    for form in ("csv", "parquet"):
        hoplab("export", run["id"], "--format", form, "-o", tmp_path / form)
    rows = list(csv.DictReader((tmp_path / "csv").read_text().splitlines()))
    typed = pyarrow.parquet.read_table(tmp_path / "parquet").to_pylist()
    assert [float(row["value"]) for row in rows] == [row["value"] for row in typed]
    assert (rows[0]["name"], typed[0]["name"], typed[-1]["param_p"]) == (
        "'=cost",
        "=cost",
        "cashnet",
    )
    first = [row["value"] for row in typed if (row["trial"], row["metric"]) == (0, "rtt_ms")]
    assert statistics.median(first) == run["trials"][0]["measurements"][0]["rtt_ms"]["median"]

    hoplab("export", run["id"], "--figures", "-o", tmp_path / "figures.csv")
    figures = csv.DictReader((tmp_path / "figures.csv").read_text().splitlines())
    assert [row["value"] for row in figures if row["figure"] == "hops"] == ["3.0"] * 6


def test_a_cancelled_run_exports_what_it_had(fresh):
    process = fresh.start_run(protocol="cashnet", medium="802.11g", measure=[rtt(600, "100ms")])
    fresh.measuring_on("v4")
    assert "has not ended" in fresh("export", "latest", "-o", fresh.folder / "b", status=1).stderr
    fresh("cancel", "latest")
    fresh.finish(process, status=1)
    fresh("export", "latest", "-o", fresh.folder / "b")
    assert fresh.json("verify", fresh.folder / "b")["samples"] > 0
