"""Views for Grafana and other readers, the digests behind them, and the console's sessions."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "3"
down_revision = "2"

_POINT = "point integer, params text"
_TRIAL = f"trial integer, {_POINT}"
_STEP = "measurement integer, label text, type text, source text"
_ESTIMATE = "n integer, mean float8, low float8, high float8"
_FROM_DIGESTS = {
    "trials": f"""{_TRIAL}, "position" integer, repeat integer, protocol text, status text,
        proven boolean, enforcement text, error text, warnings text,
        started_at timestamptz, finished_at timestamptz""",
    "links": f"{_TRIAL}, source text, target text, state text",
    "roles": f"""{_TRIAL}, role text, place integer, node text, cpu_seconds float8, cpu_scope text,
        joules float8, joules_per_byte float8, energy_source text, signatures_made bigint,
        signatures_checked bigint, rejected bigint, sign_ms float8, verify_ms float8""",
    "figures": f"{_TRIAL}, repeat integer, {_STEP}, figure text, value float8",
    "summary": f"""{_POINT}, {_STEP}, figure text, unit text, {_ESTIMATE},
        added float8, added_low float8, added_high float8""",
    "comparisons": """place integer, figure text, unit text, reference float8, value float8,
        low float8, high float8, calibrated boolean, verdict text, note text""",
}
_FROM_TABLES = {
    "runs": """SELECT id AS run, name, status, error, waiting_for, replay_of, virtual,
        trials_planned, trials_finished, created_at, started_at, finished_at FROM runs""",
    "nodes": """SELECT name AS node, virtual, enrolled_at, seen_at, run_id AS run
        FROM nodes LEFT JOIN leases ON node_id = id""",
    "samples": """SELECT run_id AS run, trial, role, measurement, metric, sequence, time_s, value
        FROM samples JOIN batches ON batch_id = batches.id""",
}


def upgrade() -> None:
    op.add_column(
        "runs", sa.Column("digest_version", sa.Integer(), nullable=False, server_default="0")
    )
    op.create_index("runs_digest_version_idx", "runs", ["digest_version"])
    op.create_table(
        "digests",
        sa.Column("run_id", sa.Uuid(), primary_key=True),
        sa.Column("part", sa.Integer(), primary_key=True),
        sa.Column("rows", JSONB(), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_id"], ["runs.id"], name="digests_run_id_fkey", ondelete="CASCADE"
        ),
    )
    op.create_table(
        "sessions",
        sa.Column("digest", sa.LargeBinary(), primary_key=True),
        sa.Column("token_digest", sa.LargeBinary(), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.execute("CREATE SCHEMA views")
    unpacked = {
        name: f"SELECT run_id AS run, found.* FROM digests, "  # noqa: S608
        f"jsonb_to_recordset(rows -> '{name}') AS found({columns})"
        for name, columns in _FROM_DIGESTS.items()
    }
    for name, query in (_FROM_TABLES | unpacked).items():
        op.execute(f"CREATE VIEW views.{name} AS {query}")
