"""What a run replays, and the bundle that an imported one came in."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("runs", sa.Column("replay_of", sa.Text()))
    op.add_column("runs", sa.Column("bundle", sa.LargeBinary()))
    op.add_column("runs", sa.Column("imported", sa.JSON(none_as_null=True)))
