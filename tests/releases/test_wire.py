"""Holds the agent's copy of the control protocol to the controller's definition."""

import base64
import json
import random
import subprocess

import pytest
from pydantic import TypeAdapter

from hoplab.experiment.plan import FromController
from hoplab.model.wire.messages import FromAgent
from hoplab.model.wire.plan import Certificate
from hoplab.model.wire.results import Batch
from tests.support.harness import BIN

DOCUMENTS = {
    "from_agent": FromAgent,
    "from_controller": FromController,
    "batch": Batch,
    "certificate": Certificate,
}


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
    examples = Examples(adapter.json_schema())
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
