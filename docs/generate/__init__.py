"""The manual's references, made from the code. `make docs` writes them."""

from pathlib import Path

from docs.generate import api, commands, experiment, figures, metrics, protocol

FOLDER = Path(__file__).parents[1] / "reference"
_NOTE = "<!-- Written by `make docs`. -->\n"


def pages() -> dict[Path, str]:
    parts = {
        "api": api,
        "commands": commands,
        "experiment": experiment,
        "figures": figures,
        "metrics": metrics,
    }
    return {FOLDER / "protocol.schema.json": protocol.schema()} | {
        FOLDER / f"{name}.md": _NOTE + "\n\n".join(p.page()) + "\n" for name, p in parts.items()
    }
