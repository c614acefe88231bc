"""The Python client."""

import subprocess
import sys

import pytest

from hoplab.errors import BadInput
from hoplab.sdk import Lab, RunFailed
from tests.support.harness import CHAIN, ODD_NAME, ROOT, rtt


@pytest.fixture
def client(watched, monkeypatch):
    monkeypatch.setenv("HOPLAB_HOME", str(watched.hoplab.home))
    with Lab(local=True) as opened:
        yield opened


def test_the_example_runs_on_a_fresh_machine_and_leaves_nothing_running(fresh):
    example = ROOT / "examples/cost_of_signing.py"
    printed = subprocess.check_output([sys.executable, example], env=fresh.env, text=True)
    *_, plain, signed = (line.split() for line in printed.splitlines())
    assert (plain[0], signed[0]) == ("plain", "scp") and 0 < float(plain[1]) < float(signed[1])
    assert fresh.lab_process() is None
    assert example.read_text().partition("\n\n")[2] in (ROOT / "docs/guides/python.md").read_text()


def test_the_frames_give_the_results_figures(watched):
    token = (watched.lab.folder / "user.token").read_text()
    with Lab(watched.lab.url, token) as remote:
        run = remote.run(watched.sweep["id"][:8])
        samples, figures = run.samples(), run.figures()
    stored = [m["rtt_ms"]["median"] for t in watched.sweep["trials"] for m in t["measurements"][:2]]
    probes = samples[samples["metric"] == "rtt_ms"].groupby(["trial", "measurement"])["value"]
    assert list(probes.median()) == pytest.approx(stored) and set(samples["name"]) == {ODD_NAME}
    assert list(figures[figures["figure"] == "rtt_ms.median"]["value"]) == stored


def test_a_broken_run_raises_and_gives_no_samples_unless_asked(client, watched):
    run = client.run(watched.broken["id"])
    with pytest.raises(RunFailed, match="ended as invalid"):
        run.wait()
    assert run.samples().empty and len(run.samples(every_trial=True)) == 20


def test_waiting_can_time_out_and_mistakes_are_named(client):
    run = client.submit(CHAIN | {"measure": [rtt(600, "1s")]})
    with pytest.raises(TimeoutError, match="is still"):
        run.wait(0.3)
    run.cancel()
    assert run.result().status == "cancelled"
    with pytest.raises(BadInput, match='no role "e"'):
        client.submit(CHAIN | {"measure": [rtt(to="e")]})
