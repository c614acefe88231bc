"""Whether a run holds its trials for its user, and its tags and note."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

revision = "7"
down_revision = "6"


def upgrade() -> None:
    op.add_column("runs", sa.Column("hold", sa.Text()))
    op.add_column("runs", sa.Column("tags", ARRAY(sa.Text()), nullable=False, server_default="{}"))
    op.add_column("runs", sa.Column("note", sa.Text(), nullable=False, server_default=""))
    op.execute(
        "CREATE OR REPLACE VIEW views.runs AS SELECT id AS run, name, status, error, waiting_for,"
        " replay_of, virtual, trials_planned, trials_finished, created_at, started_at, finished_at,"
        " tags, note FROM runs"
    )
