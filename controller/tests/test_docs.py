"""The manual's examples load, and its links lead somewhere."""

import json
import re
import subprocess
import sys
from pathlib import Path
from uuid import uuid4

import pytest
from ruamel.yaml import YAML

from docs.generate import pages
from hoplab.experiment.load import load
from hoplab.experiment.profiles import read_profile
from hoplab.output.terminal.survey import SurveyResult
from hoplab.output.twin import as_netjson

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLES = [
    pytest.param(text, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, text in enumerate(re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL))
]
AROUND_A_FRAGMENT = {
    "name": "example",
    "nodes": list("abcd"),
    "topology": {"chain": list("abcd")},
    "protocol": "$protocol",
    "sweep": {"protocol": ["plain", "scp"]},
    "measure": [{"type": "rtt", "from": "a", "to": "d", "size": 64}],
}


def beside(name):
    if name == "room.json":
        heard = {"pi-1": {"pi-3": 1}, "pi-3": {"pi-1": 0.9}}
        survey = SurveyResult(run=uuid4(), probes=100, heard=heard, radio=None, warnings=[])
        return as_netjson(survey).encode()
    return (ROOT / "experiments" / name).read_bytes()


@pytest.mark.parametrize("text", EXAMPLES)
def test_an_example_loads(text):
    keys = YAML(typ="safe").load(text)
    if "source" in keys:
        assert read_profile("example.yaml", lambda _: text.encode()).name == keys["name"]
    else:
        around = AROUND_A_FRAGMENT | ({"sweep": None} if "protocol" in keys else {})
        around |= {"protocol": "plain"} if "sweep" in keys else {}
        whole = text if {"name", "nodes"} & keys.keys() else json.dumps(around | keys)
        assert load(whole, "example.yaml", beside).points


def test_the_references_are_current():
    for path, text in pages().items():
        assert path.read_text() == text, "run `make docs`"


@pytest.mark.parametrize(
    "path", sorted((ROOT / "experiments").glob("*.yaml")), ids=lambda p: p.stem
)
def test_a_shipped_experiment_loads(path):
    assert load(path.read_bytes(), path.name, beside).name == path.stem


def test_the_citys_map_is_what_its_script_draws():
    script = [sys.executable, ROOT / "experiments/programs/city_map.py"]
    assert json.loads(subprocess.check_output(script)) == json.loads(beside("city.netjson"))


def anchors(page):
    titles = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\(([^):]+)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_every_option_key_and_figure_is_explained():
    for path, text in pages().items():
        assert not re.findall(r"^\| `.*\|  \|$", text, re.MULTILINE), path
