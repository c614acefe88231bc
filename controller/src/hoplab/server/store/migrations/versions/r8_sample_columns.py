"""A batch's samples are one row of arrays. Their details stay in the signed batch alone."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

revision = "8"
down_revision = "7"

_ARRAYS: dict[str, sa.types.TypeEngine[Any]] = {
    "ids": sa.BigInteger(),
    "measurements": sa.Integer(),
    "metrics": sa.Text(),
    "sequences": sa.BigInteger(),
    "times": sa.Double(),
    "readings": sa.Double(),
}
# Batch by batch, since a sort of all samples would need as much disk again.
_MOVE = """
    INSERT INTO sample_columns
    SELECT batches.id, own.* FROM batches, LATERAL (
        SELECT min(id) AS first_id, max(id), array_agg(id ORDER BY id),
            array_agg(measurement ORDER BY id), array_agg(metric ORDER BY id),
            array_agg(sequence ORDER BY id), array_agg(time_s ORDER BY id),
            array_agg(value ORDER BY id)
        FROM sample_rows WHERE batch_id = batches.id
    ) AS own WHERE first_id IS NOT NULL"""
_SAMPLES = """
    CREATE VIEW samples AS
    SELECT unnest(ids) AS id, batch_id, unnest(measurements) AS measurement,
        unnest(metrics) AS metric, unnest(sequences) AS sequence, unnest(times) AS time_s,
        unnest(readings) AS value
    FROM sample_columns"""
# Not on top of `samples`, through which a filter by run would unpack every run.
_FOR_READERS = """
    CREATE OR REPLACE VIEW views.samples AS
    SELECT run_id AS run, trial, role, unnest(measurements) AS measurement,
        unnest(metrics) AS metric, unnest(sequences) AS sequence, unnest(times) AS time_s,
        unnest(readings) AS value
    FROM sample_columns JOIN batches ON batch_id = batches.id"""
_HAS_LZ4 = "SELECT 'lz4' = ANY(enumvals) FROM pg_settings WHERE name = 'default_toast_compression'"


def upgrade() -> None:
    op.create_table(
        "sample_columns",
        sa.Column("batch_id", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("first_id", sa.BigInteger(), nullable=False),
        sa.Column("last_id", sa.BigInteger(), nullable=False),
        *(sa.Column(name, ARRAY(kind), nullable=False) for name, kind in _ARRAYS.items()),
        sa.ForeignKeyConstraint(
            ["batch_id"], ["batches.id"], name="sample_columns_batch_id_fkey", ondelete="CASCADE"
        ),
    )
    # LZ4 is quicker than PostgreSQL's own compression, but a server may be built without it.
    if op.get_bind().scalar(sa.text(_HAS_LZ4)):
        op.execute("ALTER TABLE batches ALTER payload SET COMPRESSION lz4")
        for name in _ARRAYS:
            op.execute(f"ALTER TABLE sample_columns ALTER {name} SET COMPRESSION lz4")
    op.rename_table("samples", "sample_rows")
    for statement in (_MOVE, _SAMPLES, _FOR_READERS, "DROP TABLE sample_rows"):
        op.execute(statement)
