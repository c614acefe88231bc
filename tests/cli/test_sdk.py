"""The Python client."""

import subprocess
import sys

import pytest

from hoplab.errors import BadInput
from hoplab.sdk import Lab, RunFailed
from tests.support.harness import CHAIN, ODD_NAME, ROOT, decoded, rtt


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


def test_python_works_on_a_standing_network(client, tmp_path):
    with client.up(CHAIN | {"measure": [rtt(5, timeout="100ms")]}) as network:
        assert network.problem is None and client.network().run_id == network.run_id
        with network.capture("b", tmp_path / "b.pcap"):
            assert network.exec("a", "ping", "-c1", "d").returncode == 0
        assert len(decoded(tmp_path / "b.pcap", "icmp", "frame.number")) == 4
        assert network.exec("a", "tr", "a-z", "A-Z", input="küche").stdout == "KüCHE"
        with pytest.raises(TimeoutError):
            network.exec("a", "sleep", "60", timeout=0.2)
        assert network.cut("b", "c") == ["cut b–c"]
        assert network.exec("a", "ping", "-c1", "-W1", "d").returncode != 0
        assert network.restore("b", "c") == []
        assert network.measure().measurements[0].loss == 0
    assert client.run(network.run_id).result().status == "cancelled"


def test_two_runs_share_a_frame_a_plot_and_a_notebooks_cell(client):
    keys = {"name": "<b>", "measure": [rtt(5, size="$size")], "sweep": {"size": [64, 512]}}
    runs = [client.submit(CHAIN | keys, tags=[tag]) for tag in ("monday", "friday")]
    medians = [[t.measurements[0].rtt_ms["median"] for t in run.wait().trials] for run in runs]
    both = client.join(runs[0], *client.runs(tags=["friday"], where={"size": 512}))
    assert set(both.figures()["tags"]) == {"monday", "friday"}

    figure = both.plot(y="rtt_ms.median", x="size", x_scale="log")
    [axes] = figure.axes
    assert [list(line.get_ydata()) for line in axes.lines] == medians
    assert [text.get_text() for text in figure.legends[0].texts] == ["monday", "friday"]
    assert (axes.get_xscale(), axes.get_ylabel()) == ("log", "RTT, median (ms)")
    assert runs[0].plot("rtt-rtt_ms-cdf")._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(BadInput, match='no variable "colour"'):
        both.plot(y="loss", x="colour")

    for shown in (runs[0], both):
        cell = shown._repr_html_()
        assert "<table>" in cell and "data:image/svg+xml" in cell and "<b>" not in cell
