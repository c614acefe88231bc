"""`hoplab report`, with its LaTeX put through pdfLaTeX."""

import base64
import html
import io
import re
import subprocess
from statistics import fmean

import pytest

from hoplab.engine.analysis.summary import concluded
from hoplab.output.bundle.contents import Contents
from hoplab.output.bundle.verify import open_verified
from hoplab.output.paper.document import Report
from hoplab.output.paper.draw import draw
from tests.support.harness import ODD_NAME, rtt

PREAMBLE = r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{lmodern,booktabs,graphicx}"


def contents_of(hoplab, run):
    bundle = hoplab.folder / f"{run['id']}.hoplab"
    hoplab("export", run["id"], "-o", bundle)
    return open_verified(io.BytesIO(bundle.read_bytes()), "run")


def text_of(pdf):
    return " ".join(subprocess.check_output(["pdftotext", "-raw", pdf, "-"], text=True).split())


@pytest.fixture(scope="module")
def written(watched, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    watched.hoplab("report", watched.sweep["id"], "-o", folder / "paper.html")
    return folder


@pytest.fixture(scope="module")
def contents(watched):
    return contents_of(watched.hoplab, watched.sweep)


def test_the_page_stands_alone_and_says_where_each_figure_came_from(written):
    page = (written / "paper.html").read_text()
    assert "<script" not in page and ODD_NAME in html.unescape(page)
    addresses = re.findall(r'(?:src|href)="([^"]*)"', page)
    pictures = [base64.b64decode(a.removeprefix("data:image/svg+xml;base64,")) for a in addresses]
    assert sorted(pictures) == sorted(svg.read_bytes() for svg in written.glob("*/*.svg"))
    sources = re.findall(r'<span class="source">(.*?)</span>', page)
    assert sources == ["Measured on virtual nodes"] * (len(pictures) - 1) + ["Modelled"]
    for said in (
        "on 4 virtual nodes",
        "formed a chain of 4",
        "filtered frames by MAC address",
        "Routes were static shortest paths",
        "they held in every trial",
        "20 UDP probes of 64 or 1024 bytes, sent 10 ms apart",
        "means over 2 repetitions, with 95% intervals",
    ):
        assert said in page


def test_the_latex_compiles_and_a_name_stays_text(written):
    folder = written / "paper-figures"
    parts = "".join(rf"\input{{{file.name}}}\clearpage" for file in sorted(folder.glob("*.tex")))
    (written / "all.tex").write_text(rf"{PREAMBLE}\begin{{document}}{parts}\end{{document}}")
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", f"-output-directory={written}"]
    done = subprocess.run(
        [*command, written / "all.tex"], cwd=folder, capture_output=True, input=b""
    )
    assert done.returncode == 0, done.stdout[-2000:]
    text = text_of(written / "all.pdf")
    assert ODD_NAME.replace("📡", "[U+1F4E1]") in text and "Size (bytes)" in text


def test_the_plots_show_the_runs_own_numbers(watched, contents):
    plots, signed = Report(contents).plots, watched.sweep["trials"][2:]
    [panel] = plots["rtt-rtt_ms"].panels
    assert [(line.label, line.x) for line in panel.series] == [
        ("plain", [64, 1024]),
        ("scp", [64, 1024]),
    ]
    large, line = [trial["measurements"][1] for trial in signed], panel.series[1]
    [row] = (
        r
        for r in watched.sweep["summary"]
        if r["added"] and (r["measurement"], r["figure"]) == (1, "rtt_ms.mean")
    )
    assert (line.y[1], line.intervals[1]) == (row["mean"], (row["low"], row["high"]))
    least, most = min(m["rtt_ms"]["min"] for m in large), max(m["rtt_ms"]["max"] for m in large)
    assert line.extremes[1] == (least, most)

    cdf = plots["rtt-rtt_ms-cdf"].panels[1].series[1]
    assert (len(cdf.x), cdf.x[0], cdf.x[-1], cdf.y[0], cdf.y[-1]) == (41, least, most, 0, 1)
    assert sum(plots["rtt-rtt_ms-histogram"].panels[1].series[1].y) == pytest.approx(1)
    trace = plots["rtt-rtt_ms-time-line"].panels[1].series[1]
    assert fmean(trace.y) == pytest.approx(large[0]["rtt_ms"]["mean"])
    stack = plots["rtt-hops"].panels[1]
    assert stack.rows == ["a", "a–b", "b", "b–c", "c", "c–d", "d", "(ends)"]
    whole = fmean(m["breakdown"]["rtt_ms"] for m in large)
    assert sum(sum(part.y) for part in stack.series) == pytest.approx(whole)
    joules = [fmean(t["nodes"][role]["energy"]["joules"] for t in signed) for role in "abcd"]
    assert plots["energy"].panels[0].series[1].y == pytest.approx(joules)


def test_a_trial_that_did_not_succeed_is_in_no_figure(contents):
    run = contents.result.model_copy(deep=True)
    run.trials[3].status, run.trials[3].error = "invalid", "a leak"
    report = Report(Contents(concluded(run), "", contents.plans, contents.batches))
    line = report.plots["rtt-rtt_ms"].panels[0].series[1]
    assert line.y[0] == run.trials[2].measurements[0].rtt_ms["mean"] and not any(line.intervals)
    assert len(report.plots["rtt-rtt_ms-cdf"].panels[0].series[1].x) == 21
    assert report.errors == ["Trial 3 invalid: a leak"] and "1 did not succeed" in report.methods


def test_hops_become_the_axis_and_odd_roles_stay_text(watched, tmp_path):
    roles = ["a", "Küche", "厨房", "d"]
    sweep = {"shape": [{"links": [["a", "d"]]}, {"chain": roles}]}
    run = watched.hoplab.run(nodes=roles, topology="$shape", sweep=sweep, measure=[rtt(5)])
    plots = Report(contents_of(watched.hoplab, run)).plots
    [panel] = plots["rtt-rtt_ms"].panels
    assert (panel.x_label, panel.series[0].x) == ("Hops", [1, 3])
    assert "厨房 (model)" in draw(plots["energy"], "svg").decode()
    (tmp_path / "energy.pdf").write_bytes(draw(plots["energy"], "pdf"))
    assert re.search(r"Küche.*(厨房|\[U\+53A8\]\[U\+623F\])", text_of(tmp_path / "energy.pdf"))


def test_a_second_report_leaves_none_of_the_firsts_figures(watched, written, tmp_path):
    subprocess.run(["cp", "-r", written / "paper-figures", tmp_path], check=True)
    (mine := tmp_path / "paper-figures/mine.pdf").touch()
    watched.hoplab("report", watched.broken["id"], "-o", tmp_path / "paper.html")
    assert list(tmp_path.glob("*/*.pdf")) == [mine]
    page = (tmp_path / "paper.html").read_text()
    assert "LEAK" in page and "No trial succeeded" in page
    refused = watched.hoplab(
        "report", watched.broken["id"], "-o", tmp_path / "no/such.html", status=2
    )
    assert "cannot write" in refused.stderr
