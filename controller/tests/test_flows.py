"""The choice of tool, waits and figures of flows and probes, without a lab."""

from pathlib import Path

import pytest

from hoplab.engine.analysis.circumstances import as_it_ran
from hoplab.engine.plan.paths import paths_of
from hoplab.errors import HoplabError
from hoplab.experiment.experiment import Experiment
from hoplab.experiment.load import load
from hoplab.kinds.measurements import MEASUREMENTS
from hoplab.kinds.measurements.data import StepData
from hoplab.kinds.measurements.probing.recovery import first_affected, recovery_ms
from hoplab.kinds.measurements.traffic.iperf import arrival_seconds
from hoplab.model.statistics import fairness, interarrival_jitter
from hoplab.model.wire.messages import Check, Inventory
from hoplab.model.wire.results import Sample
from hoplab.output.bundle.verify import verify
from tests.support.plans import PRIVILEGED, plans_of
from tests.support.rejudged import rejudged

RELEASED = Path(__file__).parents[2] / "tests/released/database-4"
TODAY = PRIVILEGED | {"flows", "iperf3-udp"}
TCP, UDP = "{type: tcp, from: a, to: c}", "{type: udp, from: a, to: c}"
approx = pytest.approx


def chain(measure, more=""):
    return load(
        f"name: x\nnodes: [a, b, c]\ntopology: {{chain: [a, b, c]}}\nmeasure: [{measure}]\n{more}"
    )


def task_of(experiment, a=TODAY, c=TODAY):
    return plans_of(experiment, abilities={"a": a, "b": TODAY, "c": c})["a"].steps[2].task


@pytest.mark.parametrize(
    ("measure", "more", "task"),
    [
        (UDP, "", "flow"),
        (TCP, "", "iperf"),
        (TCP, "medium: 802.11g", "iperf"),
        (TCP, "medium: {type: 802.11g, loss: 10%}", "iperf"),
        (TCP, "medium: {loss: 1%}", "flow"),
        (TCP, "medium: {delay: 50ms}", "flow"),
        (TCP, "medium: {rate: 400kbit/s}", "flow"),
        (TCP + ", {type: rtt, from: a, to: c, alongside: true}", "", "iperf"),
        (TCP + ", {type: udp, from: b, to: c, alongside: true}", "", "flow"),
        ("{type: tcp, from: a, to: c, sample_interval: 20ms}", "", "flow"),
        ("{type: udp, from: a, to: c, tool: IPERF3}", "", "iperf"),
    ],
)
def test_iperf3_is_the_default_only_for_tcp_and_where_it_is_right(measure, more, task):
    assert task_of(chain(measure, more)).type == task


@pytest.mark.parametrize(
    ("medium", "segments"), [("802.11g", 16), ("802.11b", 6), ("{rate: 100kbit/s}", 1)]
)
def test_iperf3s_blocks_are_pairs_of_segments_unless_the_flow_has_too_few(medium, segments):
    task = task_of(chain("{type: tcp, from: a, to: c, tool: iperf3}", f"medium: {medium}"))
    assert task.tcp.block_bytes == 1448 * segments


def test_an_earlier_agent_gets_iperf3_unless_the_other_end_has_none():
    assert task_of(chain(UDP), c=PRIVILEGED).type == "iperf"
    with pytest.raises(HoplabError, match="agent of role c has no flows of its own"):
        task_of(chain(UDP), a=TODAY - {"iperf3-udp"}, c=PRIVILEGED)


@pytest.mark.parametrize(("version", "fits"), [("3.9", 0), ("3.12", 1), ("3.16+", 0), ("3.18", 1)])
def test_the_controller_checks_an_earlier_agents_iperf3(version, fits):
    checks = [Check(ability="iperf3", found=True, detail="")]
    inventory = Inventory(
        hardware={}, versions={"iperf3": f"iperf {version} (cJSON)"}, checks=checks
    )
    assert ("iperf3-udp" in inventory.abilities) == bool(fits)


def test_a_wait_covers_the_delay_the_airtime_and_full_queues():
    def patience_s(measure, more):
        return task_of(chain(measure, more)).patience_ms / 1000

    probes = "{type: rtt, from: a, to: c, count: 5, interval: 1s}"
    assert patience_s(probes, "") == 2
    assert patience_s(probes, "medium: {delay: 2s, jitter: 1s}") == 2 + 4 * 3
    assert patience_s(probes[:-1] + ", timeout: 1s}", "medium: {delay: 2s}") == 1
    beside = probes + ", {type: udp, from: a, to: c, size: 1448, alongside: true}"
    assert patience_s(beside, "medium: {rate: 100kbit/s}") > 100 * 2 * 0.12


def test_a_path_is_as_slow_as_the_longest_route_that_a_time_line_gives():
    measure = "[{type: timeline, from: a, to: b, events: [{at: 2s, cut: [a, b]}]}]"
    text = "name: x\nnodes: [a, b, c]\ntopology: {ring: [a, b, c]}\nmedium: {delay: 1s}\n"
    text += f"measure: {measure}"
    [path] = paths_of(load(text).points[0], {}, emulated=True)
    assert (path.delay, path.round_trip()) == (1, 4)


def sample(time_s, value, **detail):
    return Sample(step=2, metric="rtt_ms", sequence=0, time_s=time_s, value=value, detail=detail)


def test_iperf3s_first_and_last_interval_count_for_the_time_that_their_bytes_took():
    delayed = [sample(0, 40, seconds=1), sample(1, 100, seconds=1), sample(2, 60, seconds=1)]
    assert arrival_seconds([*delayed, sample(3, 0, seconds=0.4)]) == approx(2)
    with_outage = [sample(second, 100 * (second != 1), seconds=1) for second in range(4)]
    assert arrival_seconds(with_outage) == 4


@pytest.mark.parametrize(
    ("lost", "expected"),
    [(range(14, 20), 600), (range(14, 17), 300), (range(20, 25), 500), ([], 0), ([3], 0)],
)
def test_recovery_spans_the_probes_that_a_change_lost(lost, expected):
    probes = [sample(n / 10, None if n in lost else 650) for n in range(40)]
    during = probes[first_affected(probes, 2, 0, 0) :]
    assert recovery_ms(during, 2) == approx(expected)


def test_a_calls_jitter_goes_by_arrival():
    times, arrivals = [10, 70, 10, 10], [0, 3, 1, 2]
    probes = [
        sample(0, time, arrival=n, late_ms=0) for time, n in zip(times, arrivals, strict=True)
    ]
    call = MEASUREMENTS["call"].model_validate({"from": "a", "to": "b"})
    found = call.summarise({"a": StepData(samples=probes), "b": StepData({"reflected": 4})})
    assert found.figures.jitter_ms == interarrival_jitter([10, 10, 10, 70])


def test_fairness_is_jains_index():
    assert (fairness([5, 5]), fairness([9, 0, 0]), fairness([0, 0])) == (1, approx(1 / 3), None)


def test_verify_gives_the_right_figures_for_the_releases_wrong_ones():
    with (RELEASED / "long-delay.hoplab").open("rb") as file:
        found = verify(file, "x")
    assert (found.verified, found.authentic, found.recomputed) == (True, True, False)
    by_figure = {each.figure.removeprefix("trial 0."): each for each in found.corrections}
    goodput, recovery = (
        by_figure[f"measurements{name}"]
        for name in ("[0].throughput_bps", "[3].changes.1.recovery_ms")
    )
    assert (goodput.stated, goodput.corrected) == (
        approx(178_500, rel=0.01),
        approx(200_000, rel=0.01),
    )
    assert recovery.stated < 100 and recovery.corrected == approx(600, abs=60)


def test_a_replay_keeps_the_congestion_control_that_the_run_recorded():
    run = rejudged(RELEASED / "run.hoplab")
    experiment = Experiment.stored(run.experiment)
    assert run.trials[0].measurements[1].congestion_control == "bbr"
    assert as_it_ran(experiment, run, []).points[0].measure[1].congestion == "bbr"
    assert as_it_ran(experiment, run, ["a"]).model_dump() == experiment.model_dump()
