"""Named values, the section `plots`, and reports of several runs."""

import csv
import json
import re
import subprocess
from statistics import fmean

import pytest

from hoplab.errors import BadInput
from hoplab.experiment.load import load
from hoplab.experiment.plots import PlotSpec
from hoplab.model.problems import InvalidExperiment
from hoplab.model.tables import TextTable
from hoplab.output.bundle.verify import open_verified
from hoplab.output.paper import latex
from hoplab.output.paper.document import Report, report_of
from tests.support.harness import CHAIN, flow, rtt

FILE = {
    "protocol": "$protocol",
    "measure": [
        rtt(4, "1ms", to="$to", size="$size"),
        flow("http", to="$to", size="20kB", name="load"),
    ],
    "sweep": {
        "protocol": {"2 unsigned": "plain", "signed": "scp"},
        "to": ["b", "d"],
        "size": [64, 900],
    },
    "plots": [
        {"name": "mine", "y": "rtt_ms.median", "x": "hops", "series": "protocol", "facets": "size"}
    ],
}


@pytest.fixture(scope="module")
def bundles(hoplab, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plots")
    for name, options in (("a", ()), ("b", ("--set=size=[64]", "--set=measure.0.count=6"))):
        hoplab(
            "export",
            hoplab.json("run", hoplab.write(FILE), *options)["id"],
            "-o",
            folder / f"{name}.hoplab",
        )
    return sorted(folder.iterdir())


@pytest.fixture
def runs(bundles):
    with bundles[0].open("rb") as one, bundles[1].open("rb") as other:
        yield open_verified(one, "a"), open_verified(other, "b")


def values(contents, index, read, **params):
    trials = (t for t in contents.result.trials if params.items() <= t.params.items())
    return [read(trial.measurements[index]) for trial in trials]


def test_a_plot_has_the_chosen_axes_and_the_trials_own_figures(runs):
    report = Report(runs[0])
    [name, *_], plot = report.plots, report.plots["mine"]
    assert name == "mine" and [panel.title for panel in plot.panels] == ["size=64", "size=900"]
    for panel, size in zip(plot.panels, (64, 900), strict=True):
        assert [series.label for series in panel.series] == ["2 unsigned", "signed"]
        for series in panel.series:
            medians = values(
                runs[0], 0, lambda m: m.rtt_ms["median"], size=size, protocol=series.label
            )
            assert (series.x, series.y) == ([1, 3], medians)


def test_what_no_variable_tells_apart_gets_series_of_its_own(runs):
    def plot(contents, **keys):
        return report_of(contents, [PlotSpec(y="rtt_ms.median", **keys)]).plots["plot-1"]

    [panel] = plot(runs[:1], x="size", where={"protocol": "signed"}).panels
    assert [series.label for series in panel.series] == ["b", "d"]
    [panel] = plot(runs, x="protocol", where={"size": 64, "to": "d"}).panels
    assert panel.rows == ["2 unsigned", "signed"]
    assert [series.label for series in panel.series] == [
        "measure.0.count=4, size=[64, 900]",
        "measure.0.count=6, size=[64]",
    ]
    with pytest.raises(BadInput, match="log scale would hide"):
        report_of(runs, [PlotSpec(y="loss", x="hops", y_scale="log", where={"size": 64})])


def test_no_plot_is_against_a_variable_that_its_measurement_does_not_use(runs):
    plots = [plot for name, plot in Report(runs[0]).plots.items() if name.startswith("http")]
    assert plots and not any("size" in repr(plot).lower() for plot in plots)
    [panel] = next(plot for plot in plots if plot.name == "http-throughput_bps").panels
    both_sizes = values(runs[0], 1, lambda m: m.throughput_bps / 1e6, protocol="signed", to="b")
    assert panel.x_label == "Hops" and panel.series[1].y[0] == pytest.approx(fmean(both_sizes))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"y": "throughput_bps", "x": "size"},
            "x: the measurement of throughput_bps does not use size",
        ),
        (
            {"y": "rtt_ms.median", "x": "hop"},
            'x: no variable "hop" for rtt_ms.median. Did you mean "hops"',
        ),
        ({"y": "rtt.median", "x": "hops"}, 'y: no measurement gives "rtt.median"'),
        ({"y": "loss", "x": "hops", "y_scale": "logarithmic"}, "y_scale: unknown scale"),
        ({"y": "loss", "x": "hops", "name": "../up"}, "name: "),
    ],
)
def test_a_mistake_in_a_plot_is_named_before_the_run(keys, message):
    with pytest.raises(InvalidExperiment, match=re.escape(f"plots[0].{message}")):
        load(json.dumps(CHAIN | FILE | {"plots": [keys]}))


def test_a_range_is_not_taken_for_two_named_values():
    with pytest.raises(InvalidExperiment, match="give a list of values"):
        load(
            json.dumps(
                CHAIN | {"measure": [rtt(size="$n")], "sweep": {"n": {"from": 64, "to": 99}}}
            )
        )


def test_the_commands_join_runs_and_take_plots_from_another_file(fresh, bundles):
    (plots := fresh.folder / "plots.yaml").write_text(
        "plots:\n- {y: loss, x: hops, series: run, where: {size: 64}}"
    )
    fresh("report", *bundles, "--plots", plots, "-o", page := fresh.folder / "both.html")
    assert 'id="plot-1"' in page.read_text() and 'id="mine"' not in page.read_text()
    assert (fresh.folder / "both-figures/plot-1.pdf").exists()
    fresh("export", *bundles, "--figures", "-o", table := fresh.folder / "both.csv")
    rows = list(csv.DictReader(table.read_text().splitlines()))
    assert len({row["run"] for row in rows}) == 2
    assert {row["param_protocol"] for row in rows} == {"2 unsigned", "signed"}
    assert {row["measurement_name"] for row in rows} == {"load", ""}
    assert "given twice" in fresh("report", bundles[0], bundles[0], status=2).stderr
    assert (
        "one run" in fresh("export", *bundles, "-o", table.with_suffix(".hoplab"), status=2).stderr
    )


def test_the_methods_have_no_keys_or_bare_units(runs):
    methods = Report(runs[0]).methods
    assert "from a to b and d with 4 UDP probes of 64 or 900 bytes, sent 1 ms apart" in methods
    assert "unsigned by the kernel or by SCP with Ed25519 signatures" in methods
    assert not re.search(r"=|\w: |\dms|DSCP", methods)


@pytest.mark.parametrize("options", ["", "twocolumn"])
def test_a_long_table_breaks_across_pages_with_every_row(tmp_path, options):
    rows = [[f"row{number}x", "1.00 ± 0.01"] for number in range(2500)]
    table = latex.table(TextTable("long", "Long", ["case", "ms"], 1, rows), "Run 1.")
    head = rf"\documentclass[{options}]{{article}}\usepackage[T1]{{fontenc}}"
    head += r"\usepackage{lmodern,booktabs,graphicx}"
    (tmp_path / "m.tex").write_text(f"{head}\\begin{{document}}\n{table}\\end{{document}}")
    command = ["pdflatex", "-interaction=nonstopmode", "m.tex"]
    assert "Float too large" not in subprocess.check_output(command, cwd=tmp_path, text=True)
    text = subprocess.check_output(["pdftotext", tmp_path / "m.pdf", "-"], text=True)
    assert len(set(re.findall(r"row\d+x", text))) == len(rows)
