import pytest

from hoplab.engine.analysis.trial import NodeTrialData, judge, verdict
from hoplab.experiment.load import load
from hoplab.kinds.measurements import MEASUREMENTS
from hoplab.kinds.measurements.data import StepData
from hoplab.model.statistics import count_reordered, distribution, interarrival_jitter
from hoplab.model.tables import number
from tests.support.plans import plans_of


def test_jitter_follows_rfc_3550():
    assert interarrival_jitter([10, 26]) == 1
    assert interarrival_jitter([10, 26, 26]) == 15 / 16
    assert interarrival_jitter([1, 3] * 200) == pytest.approx(2)
    assert interarrival_jitter([5]) is None


def test_reordering_follows_rfc_4737():
    assert count_reordered([0, 1, 3, 4]) == 0
    assert count_reordered([0, 3, 1, 2, 4]) == 2


def test_what_cannot_be_computed_is_none_and_not_zero():
    assert set(dict(distribution([])).values()) == {None}
    assert distribution([2.0]).stdev is None


def summarise(kind, sent, received, **settings):
    measurement = MEASUREMENTS[kind].model_validate({"from": "a", "to": "b"} | settings)
    ends = {"a": {"sum_sent": sent}, "b": {"sum_received": received}}
    return measurement.summarise({role: StepData({"end": end}) for role, end in ends.items()})


def test_udp_loss_comes_from_bytes_so_that_a_link_that_dies_shows():
    received = {"bytes": 25_000, "seconds": 5, "jitter_ms": 1, "lost_percent": 0}
    summary = summarise("udp", {"bytes": 100_000, "seconds": 5}, received, size=100)
    assert (summary.figures.loss, summary.figures.throughput_bps) == (0.75, 40_000)
    assert "offered 160,000 bit/s, not 1Mbit/s" in summary.warnings[0]


@pytest.mark.parametrize(("received", "gaps", "last"), [(49, 0, 1), (40, 7, 3), (43, 7, 0)])
def test_datagrams_that_iperf3_may_have_left_unread_get_a_warning(received, gaps, last):
    got = {"bytes": 500 * received, "seconds": 1.04, "jitter_ms": 1, "lost_packets": gaps}
    settings = {"size": 500, "rate": "200kbit/s", "duration": "1s"}
    summary = summarise("udp", {"bytes": 25_000, "seconds": 1}, got, **settings)
    assert summary.figures.loss == (50 - received) / 50
    expected = [f"the last {last} of 50 datagrams count as lost"] if last else []
    assert [warning.split(",")[0] for warning in summary.warnings] == expected


def test_a_flow_that_ended_early_gives_no_figure():
    summary = summarise("tcp", {"bytes": 9}, {"bytes": 9, "seconds": 1.2})
    assert summary.figures.throughput_bps is None
    assert "after 1.20 of 5 s" in summary.error


def test_a_trial_without_a_proof_never_succeeds():
    text = (
        "{name: x, nodes: [a, b], topology: {full: [a, b]}, measure: [{type: rtt, from: a, to: b}]}"
    )
    experiment = load(text)
    node_data = {role: NodeTrialData(plan, True, []) for role, plan in plans_of(experiment).items()}
    outcome = judge(experiment.points[0], node_data)
    assert (outcome.status, outcome.topology.verified) == ("failed", False)


def test_an_invalid_trial_outweighs_a_failed_one():
    trials = {0: ("succeeded", None), 1: ("failed", "x"), 2: ("invalid", "y")}
    assert verdict(trials) == ("invalid", "1 of 3 trials invalid. Trial 2: y")


def test_figures_are_printed_with_three_significant_digits():
    values = [None, 0, 0.0012345, 0.09996, 9.996, 12.34, 123456.7]
    assert list(map(number, values)) == ["-", "0", "0.00123", "0.100", "10.0", "12.3", "123,457"]
