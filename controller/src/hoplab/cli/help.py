"""The lists of commands in `--help`, by task, and an example for each command."""

import inspect
from typing import Any

from typer.core import TyperGroup

TASKS = {
    "Write an experiment": {
        "init": "--example moving-routing",
        "validate": "first.yaml",
        "plan": "first.yaml",
        "schema": "> experiment.schema.json",
    },
    "Run it": {
        "run": "first.yaml --set repeat=5 --tag paper",
        "follow": "latest",
        "logs": "--follow --role b",
        "cancel": "latest",
        "resume": "latest --repeat 10",
        "replay": "scp-four-pda --short",
    },
    "Work by hand": {
        "up": "first.yaml",
        "shell": "a",
        "exec": "a -- ping -c 3 d",
        "capture": "b | wireshark -k -i -",
        "link": "cut b c",
        "measure": "--details",
        "continue": "--run 3f2a",
    },
    "Find and read results": {
        "runs": "--tag paper --where size=64 --since 7d",
        "tag": "latest paper",
        "note": 'latest "with the new antenna"',
        "show": "latest --details",
        "compare": "3f2a 9c41",
        "report": "3f2a 9c41 -o both.html",
        "files": "latest -o results",
    },
    "Share results": {
        "export": "latest -o samples.csv",
        "verify": "run.hoplab",
        "import": "run.hoplab",
    },
    "Look at nodes": {
        "nodes": "--json",
        "doctor": "--local",
        "survey": "--radio ibss -o room.json",
        "selftest": "pi-1 pi-2",
        "profile": "pi-1 -o pi.yaml",
        "advise": "pi.yaml --hops 1-6",
    },
    "Run a lab": {
        "lab": "",
        "serve": "",
        "node": "join --country DE",
        "reservation": "list",
        "user": "list",
        "token": "list",
        "whoami": "",
        "audit": "",
        "backup": "-o lab.backup",
        "restore": "lab.backup",
        "delete": "3f2a",
    },
}
"""Each command with its example's arguments."""
_OF_SUBCOMMANDS = {
    "link": {"cut": "b c", "restore": "b c", "loss": "b c 20%"},
    "node": {"join": "--country DE", "drain": "pi-1", "resume": "pi-1", "revoke": "pi-1"},
    "reservation": {"add": "pi-1 pi-2 --from 14:00 --for 2h", "list": "", "remove": "3f2a"},
    "user": {
        "list": "",
        "add": "NAME --role experimenter",
        "set": "NAME --role admin",
        "remove": "NAME",
    },
    "token": {"list": "", "create": "--kind enrol --uses 4", "revoke": "NAME"},
}


class CommandGroup(TyperGroup):
    def __init__(self, **keys: Any) -> None:
        super().__init__(**keys)
        is_main = self.name not in _OF_SUBCOMMANDS
        self._tasks = TASKS if is_main else {"Commands": _OF_SUBCOMMANDS[str(self.name)]}
        start = "hoplab" if is_main else f"hoplab {self.name}"
        examples = {verb: rest for task in self._tasks.values() for verb, rest in task.items()}
        for verb, command in self.commands.items():
            command.epilog = f"Example: {start} {verb} {examples[verb]}".strip()

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for task, verbs in self._tasks.items():
            summaries = (inspect.cleandoc(self.commands[verb].help or "") for verb in verbs)
            firsts = (" ".join(summary.split("\n\n")[0].split()) for summary in summaries)
            with formatter.section(task):
                formatter.write_dl(
                    [(v.ljust(width), s) for v, s in zip(verbs, firsts, strict=True)]
                )
