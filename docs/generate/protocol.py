"""The JSON Schema of the control protocol, to which the controller and the agent are both held."""

import json
import operator
from functools import reduce
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import JsonSchemaMode

from hoplab.experiment.plan import TASKS, FromController
from hoplab.kinds.radios import RADIOS
from hoplab.kinds.routing import ROUTINGS
from hoplab.model.wire.abilities import GENERAL
from hoplab.model.wire.base import PROTOCOL
from hoplab.model.wire.messages import FromAgent
from hoplab.model.wire.plan import Certificate
from hoplab.model.wire.results import Batch, PassageDetail

_MODE: JsonSchemaMode = "validation"
_DOCUMENTS = {
    "from_agent": FromAgent,
    "from_controller": FromController,
    "batch": Batch,
    "certificate": Certificate,
}


def schema() -> str:
    parts: dict[str, Any] = {**_DOCUMENTS, "details.packet_path": PassageDetail}
    for name, task in TASKS.items():
        for part, forms in (("facts", task.facts), ("details", task.details)):
            if forms:
                parts[f"{part}.{name}"] = reduce(operator.or_, forms)
    adapters = [(name, _MODE, TypeAdapter(part)) for name, part in parts.items()]
    references, definitions = TypeAdapter.json_schemas(adapters)
    of_kinds = (kind.ability for kinds in (RADIOS, ROUTINGS) for kind in kinds.values())
    document = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"hoplab control protocol {PROTOCOL}",
        "description": "Each property is one kind of document. Both sides ignore unknown fields. "
        "facts.TASK is a step report's facts, and details.TASK the detail of that task's samples.",
        "properties": {name: references[name, _MODE] for name in parts}
        | {"ability": {"enum": sorted([*GENERAL, *filter(None, of_kinds)])}},
    }
    return json.dumps(document | definitions, indent=1) + "\n"
