"""The manual's example measurement is added through the registry alone."""

import csv
import re

from tests.support.harness import PAIR, ROOT

REGISTER = """
from hoplab.kinds.measurements import MEASUREMENTS
MEASUREMENTS["slow_replies"] = SlowReplies
"""


def test_it_appears_in_the_table_the_plot_and_the_export(fresh):
    page = (ROOT / "docs/development/extending.md").read_text()
    [source] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    # Python loads this file at every start, so the command and its lab both get the new type.
    (fresh.folder / "sitecustomize.py").write_text(source + REGISTER)
    fresh.env["PYTHONPATH"] = str(fresh.folder)
    run = fresh.run(
        **PAIR,
        measure=[{"type": "slow_replies", "from": "a", "to": "d", "limit": "$limit"}],
        sweep={"limit": ["1us", "1s"]},
        expect=[{"figure": "slow", "where": {"limit": "1s"}, "below": 0}],
    )

    table = fresh("show", run["id"]).stdout
    assert "Slow replies" in table
    assert re.search(r"^limit=1us +1 +100\b", table, re.MULTILINE), table

    fresh("report", run["id"], "-o", fresh.folder / "report.html")
    assert "counted as slow after" in (fresh.folder / "report.html").read_text()
    plots = [svg.read_text() for svg in (fresh.folder / "report-figures").glob("*.svg")]
    assert any("Slow replies (%)" in plot for plot in plots)

    fresh("export", run["id"], "--figures", "-o", fresh.folder / "figures.csv")
    rows = csv.DictReader((fresh.folder / "figures.csv").read_text().splitlines())
    exported = {row["param_limit"]: row["value"] for row in rows if row["figure"] == "slow"}
    assert exported == {"1us": "1.0", "1s": "0.0"}
