"""What pip installs, from a wheel or from the last commit, works outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.harness import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]
SYSTEM = "/usr/bin:/bin"
TARGET = ROOT / "build/install-target"
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


def run(*command, status=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert status in (None, done.returncode), done.stdout + done.stderr
    return done.stdout + done.stderr * bool(status)


def with_rust():
    """Starts from a copy of what the checkout has compiled, so other crates are not built again."""
    if not TARGET.exists():
        shutil.copytree(ROOT / "node-agent/target/release", TARGET / "release")
    cargo = run(ROOT / "scripts/cargo", "--which").strip()
    return os.environ | {"PATH": f"{cargo}:{SYSTEM}", "CARGO_TARGET_DIR": str(TARGET)}


def install(folder, what, env):
    run(sys.executable, "-m", "venv", "--clear", "--without-pip", folder)
    pinned = ["--no-compile", "--constraint", ROOT / "requirements/runtime.txt"]
    run(*PIP, "--python", folder / "bin/python", "install", *pinned, what, env=env)


def from_wheel(folder):
    run("make", "wheel", f"WHEELS={folder}", cwd=ROOT)
    return next(folder.glob("hoplab-*.whl"))


def from_git(_):
    return f"git+file://{ROOT}"


def user_in(folder, environment):
    env = {"PATH": SYSTEM, "HOME": str(folder), "LANG": "C.UTF-8"}
    return lambda *words, **more: run(
        environment / "bin/hoplab", *words, cwd=folder, env=env, **more
    )


@pytest.fixture(scope="module", params=[from_wheel, from_git])
def environment(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    install(folder / "env", request.param(folder), with_rust())
    return folder / "env"


def test_an_install_has_the_agent_and_all_data(environment):
    assert run(environment / "bin/hoplab-agent", "--version").startswith("hoplab-agent ")
    [package] = environment.glob("lib/*/site-packages/hoplab")
    own = ROOT / "controller/src/hoplab"
    wanted = [p.relative_to(own) for p in own.rglob("*.*") if "__pycache__" not in p.parts]
    for name, link in {"experiments": "studies", "dashboards": "lab"}.items():
        data = [
            p for p in (ROOT / name).rglob("*.*") if not {"source", "__pycache__"} & set(p.parts)
        ]
        wanted += [Path(link, p.relative_to(ROOT)) for p in data if "test" not in p.name]
    assert [str(path) for path in wanted if not (package / path).exists()] == []


def test_an_install_replays_a_study_in_an_empty_folder(environment, tmp_path):
    hoplab = user_in(tmp_path, environment)
    replay = ("replay", "--local", "--short", "--native", "key-establishment-energy", "--json")
    result = json.loads(hoplab(*replay, status=None))
    # Other tests run beside this one, so the host may not keep up with the study's medium.
    stalled = result["status"] == "invalid" and "the host could not keep up" in result["error"]
    assert (result["status"] == "succeeded" or stalled) and result["comparison"], result["error"]


def test_without_rust_the_command_and_the_controller_install(tmp_path):
    (tools := tmp_path / "tools").mkdir()
    (tools / "git").symlink_to("/usr/bin/git")
    install(tmp_path / "env", from_git(None), os.environ | {"PATH": str(tools)})
    hoplab = user_in(tmp_path, tmp_path / "env")
    hoplab("init", "--example=own-program")
    assert "9 trials" in hoplab("plan", "own-program.yaml")
    assert hoplab("runs", "--json").strip() == "[]"
    assert "rustup default stable" in hoplab("run", "own-program.yaml", status=1)
