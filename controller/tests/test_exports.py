"""Tables and plots of a stored run."""

from pathlib import Path

import pytest

from hoplab.analysis.summary import look_up
from hoplab.bundle.verify import open_verified
from hoplab.report import export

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
