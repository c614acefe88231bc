"""Intervals, expectations and a sweep's values, on made-up outcomes."""


from hoplab.analysis.intervals import estimate, estimate_level
from hoplab.analysis.result import Outcome
from hoplab.analysis.summary import Figures
from hoplab.report.paper.tables import _plus_minus
from hoplab.spec.load import load

PAIR = "name: x\nnodes: [a, b]\ntopology: {chain: [a, b]}\n"
RTT, TCP = "{type: rtt, from: a, to: b}", "{type: tcp, from: a, to: b}"


def outcome(*measurements):
    rest = {"error": None, "delivered_bytes": 0, "cost": None}
    return Outcome(status="succeeded", measurements=[each | rest for each in measurements])


def test_an_interval_stops_where_its_figure_does_but_a_difference_goes_on():
    wide = estimate([0.1, 0.9])
    assert wide.low < 0 and wide.high > 1
    assert estimate_level([0.1, 0.9], "rtt_ms.mean") == wide.model_copy(update={"low": 0})
    assert estimate_level([0.1, 0.9], "changes.1.loss").high == 1
    assert estimate_level([-0.1, 0.9], "metrics.offset.mean").low < -1
    assert _plus_minus([0.1, 0.9], 100, "loss") == "50.0 (0 to 100)"

    experiment = load(
        PAIR + f"measure: [{RTT}]\nprotocol: $p\nsweep: {{p: [plain, pass]}}\nrepeat: 2"
    )
    outcomes = {n: outcome({"type": "rtt", "loss": loss}) for n, loss in enumerate([0, 0, 0, 0.5])}
    *_, loss = Figures(experiment, outcomes).summary()
    assert (loss.low, loss.high) == (0, 1) and loss.added.low < 0
