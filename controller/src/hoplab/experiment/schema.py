"""The JSON Schema of an experiment file, for editors. `load` stays the authority."""

from typing import Annotated, Any

from pydantic import Field

from hoplab.experiment.experiment import AnyMeasurement, AnyProtocol, Header, NodeChoice
from hoplab.experiment.misbehave import Cheats
from hoplab.experiment.pairs import Pairs
from hoplab.kinds.measurements import MEASUREMENTS
from hoplab.kinds.measurements.base import Flow
from hoplab.kinds.protocols import PROTOCOLS
from hoplab.kinds.radios import RADIOS
from hoplab.kinds.radios.section import Radio
from hoplab.kinds.routing import ROUTINGS
from hoplab.kinds.routing.section import Routing
from hoplab.model import limits
from hoplab.model.addresses import IpVersion
from hoplab.model.backbone import Backbone
from hoplab.model.capture import Capture
from hoplab.model.medium import PRESETS, Medium
from hoplab.model.mobility.section import Mobility
from hoplab.model.programs import Service, Setup
from hoplab.model.section import Name, SomeRoles
from hoplab.model.topology import Topology

_NOT_SWEPT = ("NodeChoice", "Emulate", "Expectation", "Until", "Metering", "PlotSpec")
_BY_WORD = {"medium": list(PRESETS), "radio": list(RADIOS), "routing": list(ROUTINGS)}
_OWN = ("mobility", "backbone", "ip", "setup", "services", "capture")
_VARIABLE = {"$ref": "#/$defs/Variable"}


class ExperimentFile(Header):
    """A hoplab experiment."""

    nodes: list[Name] | dict[str, NodeChoice | None] | int | None = None
    """The roles: a list, a mapping that says which node may play each, or a number for n1, n2 and
    so on. It is required unless the topology comes from a file."""
    topology: Topology
    """Which roles hear each other."""
    mobility: Mobility | None = None
    """How the nodes move. The topology then needs only a `range`."""
    backbone: Backbone | None = None
    """A gateway among the roles, and a host on a cable behind it."""
    medium: Medium | None = None
    """The radio channel that virtual nodes emulate. Default: links as fast as the machine."""
    radio: Radio | None = None
    """The network that real nodes form. Default: the one that they are in."""
    routing: Routing | None = None
    """Where routes come from. Default: static shortest paths."""
    ip: IpVersion = 4
    """The version of IP, for all traffic and routes."""
    protocol: AnyProtocol | None = None
    """How packets are forwarded. Default: plain."""
    files: list[str] | str | None = None
    """Files beside the experiment, which its programs find in their folder."""
    setup: list[Setup] | None = None
    """Programs that run to their end before each trial, in this order."""
    services: list[Service] | None = None
    """Programs that run in the background of each trial."""
    measure: Annotated[list[AnyMeasurement], Field(min_length=1, max_length=limits.MEASUREMENTS)]
    """The measurements. Every trial takes them in this order."""
    misbehave: dict[str, Cheats] | None = None
    """By role: relays that cheat."""
    capture: Capture | SomeRoles | bool | None = None
    """Keeps frames as pcap: true, the roles, or a mapping."""
    sweep: dict[str, Annotated[list[Any] | dict[str, Any], Field(min_length=1)]] | None = None
    """Lists of values, or mappings from a name to each value. Every combination is run, and $name
    stands for the whole value."""


def json_schema() -> dict[str, Any]:
    schema = ExperimentFile.model_json_schema()
    properties, definitions = schema["properties"], schema["$defs"]
    definitions["Pairs"] = Pairs.model_json_schema()
    for flow in (kind.__name__ for kind in MEASUREMENTS.values() if issubclass(kind, Flow)):
        definition = definitions[flow]
        definition["properties"]["pairs"] = {"$ref": "#/$defs/Pairs"}
        definition["required"] = [k for k in definition["required"] if k not in ("from", "to")]
        definition["oneOf"] = [{"required": ["from", "to"]}, {"required": ["pairs"]}]
    for name, definition in definitions.items():
        if name not in _NOT_SWEPT:
            fields = definition["properties"]
            definition["properties"] = {key: _sweepable(value) for key, value in fields.items()}
        if "type" in definition["properties"] and name.lower() not in _BY_WORD:
            definition["required"] = ["type", *definition.get("required", [])]
    properties["protocol"]["anyOf"].append({"enum": list(PROTOCOLS)})
    for key, words in _BY_WORD.items():
        properties[key]["anyOf"].append({"enum": words})
    definitions["NodeChoice"]["properties"]["emulate"]["anyOf"].append({"type": "string"})
    for key in ("topology", *_BY_WORD, "protocol", "measure", "misbehave", *_OWN):
        properties[key] = _sweepable(properties[key])
    definitions["Variable"] = {"type": "string", "pattern": r"^\$\w"}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | schema | {"title": "hoplab experiment"}


def _sweepable(schema: dict[str, Any]) -> dict[str, Any]:
    """The schema, or a variable in its place or in that of any list item within it."""
    notes = {key: schema[key] for key in ("description", "default") if key in schema}
    rest = {k: v for k, v in schema.items() if k not in (*notes, "title", "discriminator")}
    if "items" in rest:
        rest["items"] = _sweepable(rest["items"])
    if isinstance(rest.get("additionalProperties"), dict):
        rest["additionalProperties"] = _sweepable(rest["additionalProperties"])
    if alternatives := rest.pop("anyOf", None) or rest.pop("oneOf", None):
        options = [option for each in alternatives for option in _sweepable(each)["anyOf"][:-1]]
        return notes | {"anyOf": [*options, _VARIABLE]}
    return notes | {"anyOf": [rest, _VARIABLE]}
