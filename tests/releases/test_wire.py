"""Holds the controller and the agent to the committed schema of the control protocol."""

import base64
import json
import random
import re
import subprocess
import zipfile

import jsonschema
import pytest
from pydantic import TypeAdapter

from hoplab.experiment.plan import FromController
from hoplab.model.wire.messages import FromAgent
from hoplab.model.wire.plan import Certificate
from hoplab.model.wire.results import Batch
from tests.support.harness import BIN, PAIR, ROOT, flow, rtt

SCHEMA = json.loads((ROOT / "docs/reference/protocol.schema.json").read_text())
DOCUMENTS = {
    "from_agent": FromAgent,
    "from_controller": FromController,
    "batch": Batch,
    "certificate": Certificate,
}


def part_of(name):
    """One kind of document, with only the definitions that it uses."""
    part, used = SCHEMA["properties"][name], {}
    waiting = [part]
    while waiting:
        for key in set(re.findall(r'"#/\$defs/([^"]+)"', json.dumps(waiting.pop()))) - set(used):
            used[key] = SCHEMA["$defs"][key]
            waiting.append(used[key])
    return part | {"$defs": used}


def strictly(name):
    """A validator that refuses fields which the schema does not have."""
    part = part_of(name)
    closed = {key: {"additionalProperties": False} | each for key, each in part["$defs"].items()}
    return jsonschema.Draft202012Validator(part | {"$defs": closed})


class Examples:
    """Seeded instances of a JSON Schema, with integers at their bounds."""

    def __init__(self, schema):
        self._schema, self._random = schema, random.Random(1)
        self.unused = set(schema.get("$defs", {}))

    def draw(self, schema=None):
        schema, pick = self._schema if schema is None else schema, self._random.choice
        if "$ref" in schema:
            self.unused.discard(name := schema["$ref"].rpartition("/")[2])
            return self.draw(self._schema["$defs"][name])
        if options := schema.get("oneOf") or schema.get("anyOf"):
            return self.draw(pick(options))
        if "const" in schema or "enum" in schema:
            return pick(schema.get("enum") or [schema["const"]])
        match schema.get("type"):
            case "object" if "properties" in schema:
                return {key: self.draw(value) for key, value in schema["properties"].items()}
            case "object":
                inner = schema["additionalProperties"]
                return {"key": self.draw({} if inner is True else inner)}
            case "array" if "prefixItems" in schema:
                return [self.draw(each) for each in schema["prefixItems"]]
            case "array":
                return [self.draw(schema["items"]) for _ in range(pick([0, 1, 3]))]
            case "integer":
                return pick([schema["minimum"], schema["exclusiveMaximum"] - 1])
            case "string" if schema.get("format") == "base64":
                return base64.b64encode(self._random.randbytes(pick([0, 1, 32]))).decode()
            case "string" if schema.get("format") == "ipv4":
                return "198.18.0.1"
            case "string":
                return "02:00:00:00:0a:ff" if "pattern" in schema else pick(["", 'é"\n'])
            case "boolean":
                return pick([True, False])
            case "null":
                return None
        return self._random.random()


@pytest.mark.parametrize("kind", DOCUMENTS)
def test_the_agent_reads_and_writes_every_field_of_every_document(kind):
    adapter = TypeAdapter(DOCUMENTS[kind])
    examples = Examples(part_of(kind))
    documents = [examples.draw() for _ in range(2000)]
    while examples.unused and len(documents) < 20_000:
        documents.append(examples.draw())
    assert not examples.unused
    for document in documents:
        assert json.loads(adapter.dump_json(adapter.validate_python(document))) == document

    lines = "".join(json.dumps({kind: document}) + "\n" for document in documents)
    output = subprocess.check_output([BIN / "hoplab-agent", "reencode"], input=lines, text=True)
    for document, line in zip(documents, output.splitlines(), strict=True):
        assert json.loads(line) == {kind: document}


def test_the_agent_reports_exactly_the_schemas_abilities():
    printed = subprocess.check_output([BIN / "hoplab-agent", "doctor", "--json", "--meter=none"])
    abilities = sorted(check["ability"] for check in json.loads(printed))
    assert abilities == SCHEMA["properties"]["ability"]["enum"]


def test_the_facts_and_details_of_every_task_have_the_schemas_form(hoplab):
    together = {"duration": "1s", "alongside": True}
    measure = [
        rtt(3),
        flow("tcp", duration="1s", tool="agent"),
        flow("udp", **together),
        flow("udp", **together, tool="iperf3"),
        flow("http", size="10kB"),
        {"type": "crypto", "node": "a", "count": 1},
        {"type": "group_key", "members": ["a", "b"]},
        {"type": "survey", "count": 1},
        {"type": "command", "role": "a", "run": ["true"]},
        flow("timeline", duration="2s", events=[{"at": "1s", "loss": "1%"}]),
    ]
    messages = {"type": "bluetooth_rtt", "from": "a", "to": "d", "count": 1}
    seen = set()
    for keys in (
        {"protocol": "pass", "measure": measure},
        PAIR | {"radio": "bluetooth", "measure": [messages]},
    ):
        hoplab("export", hoplab.run(**keys)["id"], "-o", bundle := hoplab.folder / "wire.hoplab")
        for name, document in reported_in(bundle):
            strictly(name).validate(document)
            seen.add(name)
        bundle.unlink()
    assert seen == {name for name in SCHEMA["properties"] if "." in name}


def reported_in(bundle):
    """Each part of a trial's batches that has a form of its own, with that form's name."""
    with zipfile.ZipFile(bundle) as opened:
        plans, batches = (
            json.loads(opened.read(f"trials/0/{n}.json")) for n in ("plans", "batches")
        )
    for role, signed in batches.items():
        tasks = [step["task"] and step["task"]["type"] for step in plans[role]["steps"]]
        for batch in (json.loads(each["payload"]) for each in signed):
            for report in (each for each in batch["steps"] if each["facts"]):
                yield f"facts.{tasks[report['step']]}", report["facts"]
            for sample in (each for each in batch["samples"] if each["detail"]):
                is_passage = sample["metric"] == "residence_ms"
                yield (
                    f"details.{'packet_path' if is_passage else tasks[sample['step']]}",
                    sample["detail"],
                )
