"""Lists the names that users' programs rely on, one a line.

At a release, add its list: `python -m tests.releases.public_names > tests/releases/COMMIT.txt`.
"""

import importlib
import inspect
import json
import re
import subprocess

import typer

from hoplab.cli.app import app
from hoplab.kinds.measurements import MEASUREMENTS
from hoplab.server.agents.metrics import FAMILIES
from hoplab.server.api.context import Controller
from hoplab.server.app import create_app
from tests.support.harness import BIN

MODULES = ("hoplab.sdk", "hoplab.client", "hoplab.errors")
RESULTS = ("RunResult", "TrialResult", "RunSummary", "NodeStatus")


def commands(command, name):
    yield f"command {name}"
    for parameter in command.params:
        if parameter.param_type_name == "option":
            yield from (f"flag {name} {flag}" for flag in parameter.opts)
    for verb, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{name} {verb}")


def agent_commands():
    for verb in ("run", "doctor", "restore"):
        text = subprocess.check_output([BIN / "hoplab-agent", verb, "--help"], text=True)
        flags = re.findall(r"^ +(?:-\w, )?(--[\w-]+)", text, re.MULTILINE)
        yield from (f"flag hoplab-agent {verb} {flag}" for flag in flags)


def paths(schema, root, path):
    """Of the fields and enumerated values under a JSON Schema. Its types' own names may change."""
    if not isinstance(schema, dict):
        return
    if reference := schema.get("$ref"):
        target = root
        for key in reference.split("/")[1:]:
            target = target[key]
        yield from paths(target, root, path)
    for other in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ())):
        yield from paths(other, root, path)
    if isinstance(kind := schema.get("properties", {}).get("type", {}).get("default"), str):
        path += f"({kind})"
    yield from (f"{path}={value}" for value in schema.get("enum", ()))
    for name, inner in schema.get("properties", {}).items():
        yield f"{path}.{name}"
        yield from paths(inner, root, f"{path}.{name}")
    for inner in (schema.get("items"), schema.get("additionalProperties")):
        yield from paths(inner, root, f"{path}[]")


def api():
    document = create_app(Controller(None, None, None)).openapi()
    for route, methods in document["paths"].items():
        for method, operation in methods.items():
            name = f"{method.upper()} {route}"
            yield f"route {name}"
            yield from (f"query {name} {each['name']}" for each in operation.get("parameters", ()))
            answers = (each for code, each in operation["responses"].items() if code < "300")
            for side, bodies in (("in", [operation.get("requestBody", {})]), ("out", answers)):
                for body in bodies:
                    schema = body.get("content", {}).get("application/json", {}).get("schema")
                    yield from paths(schema, document, f"field {name} {side}")


def experiment_keys():
    schema = json.loads(subprocess.check_output([BIN / "hoplab", "schema"]))
    yield from paths(schema, schema, "key experiment")


def signature(name, thing):
    yield f"python {name}"
    if inspect.isfunction(thing):
        yield from (f"python {name}({each})" for each in inspect.signature(thing).parameters)


def python():
    for module in map(importlib.import_module, MODULES):
        for name, thing in vars(module).items():
            is_own = getattr(thing, "__module__", "").startswith(module.__name__)
            if is_own and not name.startswith("_"):
                yield from signature(f"{module.__name__}.{name}", thing)
                for member, inner in inspect.getmembers(thing):
                    if member == "__init__" or not member.startswith("_"):
                        yield from signature(f"{module.__name__}.{name}.{member}", inner)
    results = importlib.import_module("hoplab.analysis.result")
    for name in RESULTS:
        yield from (f"python {name}.{field}" for field in getattr(results, name).model_fields)


def figures():
    for name, kind in MEASUREMENTS.items():
        yield from (f"figure {name} {figure}" for figure in kind.figures.fixed_names())


def public_names():
    metrics = (f"metric {series}" for series, *_ in FAMILIES.values())
    command = commands(typer.main.get_command(app), "hoplab")
    return {
        *command,
        *agent_commands(),
        *api(),
        *experiment_keys(),
        *python(),
        *figures(),
        *metrics,
    }


if __name__ == "__main__":
    print(*sorted(public_names()), sep="\n")
