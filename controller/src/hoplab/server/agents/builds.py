"""The agent programs that the controller hands to joining nodes."""

import functools
import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from hoplab import __version__
from hoplab.model.results.run import NodeSnapshot

ARCHITECTURES = {"x86_64": "x86_64", "aarch64": "aarch64", "armv7l": "armv7", "armv8l": "armv7"}
"""By what `uname -m` says."""


def usual_folder() -> Path:
    """Where `make dist` writes them, in the checkout that this package runs from."""
    return Path(os.environ.get("HOPLAB_AGENTS") or Path(__file__).parents[5] / "dist")


def _numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d{1,9}", version)[:3]]


@functools.lru_cache(maxsize=8)
def _digest(path: Path, *_version: int) -> str:
    """Kept, since anyone may ask for the script that holds it."""
    return hashlib.sha256(path.read_bytes()).hexdigest()


@dataclass(frozen=True)
class AgentBuilds:
    """The files are read at each use, so a new build needs no restart."""

    folder: Path

    def program(self, architecture: str) -> Path | None:
        path = self.folder / f"hoplab-agent-{architecture}"
        return path if architecture in ARCHITECTURES.values() and path.is_file() else None

    def digest(self, architecture: str) -> str | None:
        path = self.program(architecture)
        return _digest(path, (found := path.stat()).st_mtime_ns, found.st_size) if path else None

    def sources(self) -> dict[str, str]:
        """What each architecture's program was built from."""
        programs = {each: self.program(each) for each in set(ARCHITECTURES.values())}
        stamps = {each: path.with_suffix(".source") for each, path in programs.items() if path}
        return {each: path.read_text().strip() for each, path in stamps.items() if path.exists()}


def is_outdated(node: NodeSnapshot, sources: dict[str, str]) -> bool:
    """Its agent is from an earlier release, or from other sources than the one served."""
    source, version = node.versions.get("agent_source"), node.versions.get("agent", "")
    if source is None or _numbers(version) < _numbers(__version__):
        return True
    served = sources.get(ARCHITECTURES.get(node.hardware.get("architecture", ""), ""))
    return served is not None and source not in ("local", served)
