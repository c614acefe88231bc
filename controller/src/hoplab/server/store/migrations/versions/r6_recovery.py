"""A run's retries, swaps and resumptions, and finding the ids of deleted runs."""

import sqlalchemy as sa
from alembic import op

revision = "6"
down_revision = "5"


def upgrade() -> None:
    for name in ("retries", "swaps", "resumptions"):
        op.add_column("runs", sa.Column(name, sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("runs", sa.Column("blamed", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("runs", sa.Column("lost", sa.Integer(), nullable=False, server_default="0"))
    for name in ("leased_at", "resumed_at"):
        op.add_column("runs", sa.Column(name, sa.DateTime(timezone=True)))
    # From now on, a running run waits only once its trial has been set aside.
    op.execute(
        "UPDATE runs SET leased_at = started_at, waiting_for = NULL, stalls = 0"
        " WHERE status = 'running'"
    )
    deletions = sa.text("action = 'run.delete'")
    op.create_index("audit_deleted_runs_idx", "audit", ["subject"], postgresql_where=deletions)
