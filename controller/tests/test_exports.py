"""Tables and plots of a stored run."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from hoplab.engine.analysis.summary import look_up
from hoplab.output import export
from hoplab.output.bundle.verify import open_verified
from hoplab.output.cases import RunCases
from hoplab.output.paper.document import Report
from hoplab.output.paper.draw import as_figure
from hoplab.output.paper.plot import Panel, Plot, Series
from hoplab.output.paper.time_plots import fill_goodput
from hoplab.output.table import as_frame

BUNDLE = Path(__file__).parents[2] / "tests/released/database-4/run.hoplab"


@pytest.fixture(scope="module")
def contents():
    with BUNDLE.open("rb") as file:
        yield open_verified(file, "run")


def test_the_table_of_figures_has_those_of_nodes_and_of_the_trial(contents):
    trial = contents.result.trials[0].model_dump()
    rows = [row for row in export.figure_rows(contents) if row["trial"] == 0]
    assert len({(row["measurement"], row["figure"]) for row in rows}) == len(rows)
    for row in rows:
        within = trial if row["measurement"] is None else trial["measurements"][row["measurement"]]
        assert look_up(within, row["figure"]) == row["value"], row["figure"]
    roles = {row["figure"]: row["role"] for row in rows}
    assert roles["nodes.b.cpu_seconds"] == roles["nodes.b.packets.verified"] == "b"
    others = {"energy.joules", "ledger.accounts.b.earned", "cost.cpu_seconds", "delivered_bytes"}
    assert others <= roles.keys() and "size" not in roles


def test_flows_that_ran_together_share_one_time_axis(contents):
    [panel] = Report(contents).plots["together-1"].panels
    tcp, udp = panel.series
    assert (tcp.label, tcp.x[0], udp.label, udp.x) == ("tcp", 0, "udp", [1])
    assert udp.holds_until == pytest.approx(2, abs=0.3)
    samples = as_frame(export.table_of([contents]))
    assert samples[samples["type"] == "udp"]["time_s"].min() == 1


def test_a_plot_in_time_runs_to_the_end_with_its_outages_and_events(contents):
    report = Report(contents)
    [panel] = report.plots["timeline-rtt_ms-time-line"].panels
    assert (panel.x_end, panel.events) == (3, {1: "cut b–d", 2: "restore b–d"})
    assert panel.series[0].outages == [pytest.approx((1, 2), abs=0.15)]
    assert ">restore b–d<" in report.svg("timeline-rtt_ms-time-line").decode()


def test_a_last_sliver_of_a_flow_joins_the_interval_before(contents):
    [case] = RunCases(contents.result).by_type["tcp"]
    rows = np.array([[0, 8e6, 1], [1, 0, 1], [2, 8e6, 1], [3, 59e6, 0.02]])
    samples = {(contents.result.id, 0, case.index, "received_bps"): rows}
    fill_goodput(samples, case, series := Series(""))
    assert (series.x, series.y, series.holds_until) == ([0, 1, 2], pytest.approx([8, 0, 9]), 3.02)


@pytest.mark.parametrize("across", [1, 2, 3])
@pytest.mark.parametrize("ends", [[0.012, 0.9], [0.0012, 0.09], [1.1, 35]])
def test_the_numbers_of_a_logarithmic_axis_stand_apart(ends, across):
    panels = [Panel("size", "RTT (ms)", "Share", [Series("plain", ends, [0.5, 1])])] * across
    for axes in as_figure(Plot("rtt", "RTT", "cdf", panels, "", "measured")).axes:
        left, right = axes.get_xlim()
        shown = [each for each in axes.get_xticklabels() if left <= each.get_position()[0] <= right]
        boxes = [each.get_window_extent() for each in shown]
        assert len(boxes) >= 2
        # A narrower gap than half a digit reads as one number.
        assert all(other.x0 - one.x1 > one.height / 3 for one, other in pairwise(boxes))
