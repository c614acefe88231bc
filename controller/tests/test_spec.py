"""Experiment files: what they mean, and how mistakes are reported."""

import json
import unicodedata
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from hoplab.experiment.decode import decode
from hoplab.experiment.experiment import Experiment
from hoplab.experiment.load import load
from hoplab.experiment.schema import json_schema
from hoplab.model import limits
from hoplab.model.problems import InvalidExperiment
from hoplab.model.units import DURATION, RATE, SIZE

ROOT = Path(__file__).parents[2]
GOOD = """\
name: café
nodes: [a, b, c, d]
topology: {chain: [a, b, c, d]}
protocol: $protocol
measure:
  - {type: rtt, from: a, to: d, size: $size, interval: 200ms}
  - {type: udp, from: a, to: d, rate: 64kbit/s, duration: 5s}
sweep:
  size: [64, 1000]
  protocol:
    - {type: plain}
    - {type: scp, signature: ecdsa-sect163k1, sign_every: 2}
repeat: 3
"""


def problems(text):
    with pytest.raises(InvalidExperiment) as caught:
        load(text, "x.yaml")
    return str(caught.value).splitlines()


def test_the_sweep_is_written_out_with_defaults():
    experiment = load(GOOD)
    assert experiment.trial_count == 12
    last = experiment.points[-1]
    scp = {"type": "scp", "signature": "ecdsa-sect163k1", "sign_every": 2}
    assert last.params == {"size": 1000, "protocol": scp}
    assert (last.protocol.hash, last.protocol.verify_at) == ("sha256", "all")
    assert (last.measure[0].size, last.measure[0].count, last.measure[1].rate) == (1000, 50, 64000)


def test_a_resolved_experiment_reads_back_as_itself():
    stored = load(GOOD).model_dump(mode="json", exclude_none=True)
    reread = Experiment.model_validate(json.loads(json.dumps(stored)))
    assert reread.model_dump() == load(GOOD).model_dump()


@pytest.mark.parametrize(
    "saved",
    [
        GOOD.encode("utf-8-sig"),
        GOOD.encode("utf-16"),
        GOOD.encode("utf-16-be"),
        GOOD.encode("utf-32"),
        GOOD.encode("cp1252"),
        GOOD.replace("\n", "\r\n"),
        GOOD.replace("\n", "\r"),
        f"\ufeff{GOOD}# \ud83d\n\x1a",
        GOOD.replace(" ", "\xa0"),
        GOOD.replace("\n", "  \n").rstrip(),
        f"---\n{GOOD}...\n",
        unicodedata.normalize("NFD", GOOD),
        GOOD.replace("type: rtt, from: a", "Type: RTT, FROM: A").replace("measure", "Measure"),
        GOOD.replace("scp", "SCP").replace("ecdsa-sect", "ECDSA-Sect"),
        GOOD.replace("5s", "5 s").replace("200ms", "0.2 S").replace("64kbit/s", "64 Kbps"),
        GOOD.replace("1000", "1 kB").replace("repeat: 3", "repeat: '3'"),
    ],
    ids=range(16),
)
def test_a_file_as_people_save_it_means_the_same(saved):
    assert load(saved).model_dump() == load(GOOD).model_dump()


@pytest.mark.parametrize("name", ["x", "Küche", "±×÷", "厨房实验" * 20, "📡"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-32-be", "cp1252"])
def test_a_short_file_in_any_script_is_decoded_as_it_was_saved(name, encoding):
    saved = f"name: {name}\nnodes: 1\ntopology: {{full: [n1]}}\n\x1a".encode(encoding, "replace")
    assert decode(saved) == saved.decode(encoding).rstrip("\x1a")


def test_roles_that_look_like_other_types_stay_text():
    text = "name: 1.10\nnodes: [no, on, 1, 01, null]\ntopology: {chain: [no, on, 1, 01, null]}\n"
    experiment = load(text + "measure: [{type: rtt, from: no, to: 01}]")
    assert (experiment.name, list(experiment.nodes)) == ("1.10", ["no", "on", "1", "01", "null"])
    assert experiment.points[0].topology.route("no", "01") == ["no", "on", "1", "01"]


def test_all_mistakes_are_reported_at_once_each_at_its_place():
    text = GOOD.replace("to: d, size", "to: e, size").replace("rate:", "rat:")
    text = text.replace("200ms", "200").replace("sect163k1", "sect163k2") + "repeat: 4\n"
    found = problems(text)
    assert len(found) == 5
    assert found[0] == 'x.yaml:6:30: measure[0].to: no role "e". Roles here: a, b, c, d.'
    assert found[1].startswith('x.yaml:6:56: measure[0].interval: "200" needs a unit')
    assert found[2].startswith(
        'x.yaml:7:33: measure[1].rat: unknown key "rat". Did you mean "rate"?'
    )
    assert found[3].startswith("x.yaml:12:30: protocol.signature: unknown signature")
    assert found[4].startswith("x.yaml:14:1: repeat: repeated key; it is first given on line 13.")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("{chain: [a, b, c, d]}", "{links: [[a, b], [c, d]]}", "no route from a to d"),
        ("{chain: [a, b, c, d]}", "{chain: [a, b, d]}", 'role "c" has no link'),
        ("{chain: [a, b, c, d]}", "{chain: [a, d], ring: [a, b, c]}", "exactly one"),
        ("nodes: [a, b,", "nodes: [a, A, b,", "listed twice"),
        ("size: $size", "size: 64", "never used"),
        ("size: $size", "size: $sise", 'Did you mean "size"?'),
        ("[64, 1000]", "[64, 64]", "listed twice"),
        ("[64, 1000]", "[$size]", "its own value"),
        ("5s", "1.5s", "whole seconds"),
        ("64kbit/s", "64 MBps", "unknown unit"),
        ("to: d, rate", "to: a, rate", "same role"),
        ("sign_every: 2", "sign_every: 0", "too small"),
        ("repeat: 3", "repeat: 3\nmedium: {type: 802.11a}", "unknown medium"),
        ("repeat: 3", "repeat: !!python/name:os.system 3", "remove the tag"),
        ("repeat: 3", "repeat: 3\n---\nname: b", "second document"),
        ("  size:", "\tsize:", "not tabs"),
        ("café", '"\\e[2J"', "control character"),
    ],
)
def test_a_mistake_is_explained(old, new, expected):
    assert expected in "\n".join(problems(GOOD.replace(old, new)))


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (GOOD + "#" * limits.FILE_BYTES, "limit of 256 KiB"),
        ("a: " + "[" * 50_000, "deeper than the limit of 16"),
        (BOMB, "limit of 100,000 values"),
        ("a: &a [*a]", "no anchor"),
        (GOOD.replace("repeat: 3", "repeat: 2501"), "10,004 trials; the limit is 10,000"),
    ],
    ids=["size", "nesting", "aliases", "loop", "trials"],
)
def test_limits_are_stated(text, expected):
    assert expected in problems(text)[-1]


def test_the_seed_decides_the_order_within_each_block_of_repetitions():
    experiment = load(GOOD)
    orders = {tuple(trial.index for trial in experiment.trials(seed)) for seed in range(20)}
    assert len(orders) == 20
    assert all(sorted(order) == list(range(12)) for order in orders)
    assert [trial.repeat for trial in experiment.trials(1)] == [0] * 4 + [1] * 4 + [2] * 4
    assert experiment.trials(7) == experiment.trials(7)


def test_the_published_schema_is_current_and_tells_good_from_bad():
    schema = json.loads((ROOT / "docs/experiment.schema.json").read_text())
    assert schema == json_schema(), "run `make schema`"
    validator = jsonschema.Draft202012Validator(schema)
    for text in [GOOD, *(path.read_text() for path in (ROOT / "experiments").glob("*.yaml"))]:
        validator.validate(YAML(typ="safe").load(text))
    for old, new in [("rate:", "rat:"), ("type: rtt", "type: ping"), ("repeat: 3", "repeat: 0")]:
        assert not validator.is_valid(YAML(typ="safe").load(GOOD.replace(old, new)))


@given(st.sampled_from([DURATION, RATE, SIZE]), st.integers(0, 10**15))
def test_units_read_back_what_they_write(dimension, amount):
    assert dimension.parse(dimension.format(amount)) == amount


PIECES = st.sampled_from(
    [*"[]{}:,-&*!$#?|>'\"\n\t %", "$size", "<<: ", "&x ", "*x", "~", "1e99", "a"]
)


@given(st.lists(st.tuples(st.integers(0, len(GOOD)), st.integers(0, 12), PIECES), max_size=4))
def test_a_damaged_file_loads_or_gets_located_errors(edits):
    text = GOOD
    for at, length, piece in edits:
        text = text[:at] + piece + text[at + length :]
    try:
        assert load(text).trial_count >= 1
    except InvalidExperiment as invalid:
        assert invalid.problems
        assert all(1 <= problem.line <= text.count("\n") + 2 for problem in invalid.problems)


@given(st.binary(max_size=200))
def test_any_bytes_get_a_printable_error(data):
    assert all(line.isprintable() for line in problems(data))


@pytest.mark.parametrize(
    ("misbehave", "complaint"),
    [
        ("{b: {tamper: 0.2}}", "with plain, the kernel forwards"),
        ("{a: {drop: 0.2}}", "relays no measurement"),
        ("{x: {drop: 0.2}}", 'no role "x"'),
        ("{b: {drop: 20}}", "more than all"),
        ("{b: {drop: 60 %, forge: 0.6}}", "add up to 1.2"),
        ("{b: {tampr: 0.2}}", 'Did you mean "tamper"'),
    ],
)
def test_a_cheat_that_could_not_act_is_refused(misbehave, complaint):
    text = GOOD if "plain" in complaint else GOOD.replace("type: plain", "type: pass")
    [problem] = problems(f"{text}misbehave: {misbehave}\n")
    assert problem.startswith("x.yaml:14:") and complaint in problem
