"""Adds the agent to the wheel, where it can be built. All else is in pyproject.toml."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from setuptools import setup

WORKSPACE = Path("node-agent")


def version(text: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", text)[:2]]


def has_rust() -> bool:
    needed = tomllib.loads((WORKSPACE / "Cargo.toml").read_text())["workspace"]["package"]
    if not shutil.which("cargo"):
        return False
    said = subprocess.run(["cargo", "--version"], capture_output=True, text=True).stdout
    return version(said) >= version(needed["rust-version"])


def has_c_tools() -> bool:
    if not all(map(shutil.which, ("cc", "c++", "pkg-config"))):
        return False
    return subprocess.run(["pkg-config", "--exists", "openssl"]).returncode == 0


if os.environ.get("HOPLAB_WITHOUT_AGENT") or sys.platform != "linux" or not has_rust():
    setup()
elif not has_c_tools():
    sys.exit(
        "hoplab's agent needs a C compiler and OpenSSL's headers. On Debian or Ubuntu: sudo "
        "apt-get install build-essential pkg-config libssl-dev. Or set HOPLAB_WITHOUT_AGENT=1."
    )
else:
    from setuptools_rust import RustBin

    # Cargo reads its settings only from the folder that it starts in.
    os.environ.update(tomllib.loads((WORKSPACE / ".cargo/config.toml").read_text())["env"])
    manifest = str(WORKSPACE / "agent" / "Cargo.toml")
    setup(rust_extensions=[RustBin("hoplab-agent", manifest, cargo_manifest_args=["--locked"])])
