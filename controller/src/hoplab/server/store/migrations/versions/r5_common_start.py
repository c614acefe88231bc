"""A sample's time includes its measurement's delay. The signed batches stay as they are."""

from alembic import op

revision = "5"
down_revision = "4"

# Measurements are the steps from the third on. The packet path's samples had the delay already.
_ADD_DELAYS = """
    WITH delayed AS MATERIALIZED (
        SELECT trials.run_id, trials.index AS trial, plan.key AS role,
            step.number - 3 AS measurement, (step.value ->> 'delay_ms')::float8 / 1000 AS seconds
        FROM trials, json_each(trials.plans) AS plan,
            json_array_elements(plan.value -> 'steps') WITH ORDINALITY AS step(value, number)
        WHERE trials.plans::text ~ '"delay_ms": ?[1-9]' AND (step.value ->> 'delay_ms')::bigint > 0
    )
    UPDATE samples SET time_s = time_s + delayed.seconds
    FROM delayed JOIN batches USING (run_id, trial, role)
    WHERE samples.batch_id = batches.id AND samples.measurement = delayed.measurement
        AND samples.detail -> 'is_reply' IS NULL"""


def upgrade() -> None:
    op.execute(_ADD_DELAYS)
