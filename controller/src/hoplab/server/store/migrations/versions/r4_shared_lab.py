"""Users, the audit log, reservations, claims on the air, resumed runs, and the leader."""

from alembic import op

revision = "4"
down_revision = "3"

_RUN = "run_id uuid NOT NULL REFERENCES runs ON DELETE CASCADE"
_STATEMENTS = (
    "CREATE EXTENSION IF NOT EXISTS btree_gist",
    """CREATE TABLE leader (id integer PRIMARY KEY CONSTRAINT leader_is_one CHECK (id = 1),
        term bigint NOT NULL, address text NOT NULL, secrets_digest bytea NOT NULL)""",
    """CREATE TABLE users (name text PRIMARY KEY, role text NOT NULL,
        share float8 NOT NULL DEFAULT 1, removed boolean NOT NULL DEFAULT false,
        used float8 NOT NULL DEFAULT 0, used_at timestamptz NOT NULL DEFAULT now())""",
    "INSERT INTO users (name, role) VALUES ('admin', 'admin')",
    """CREATE TABLE audit (id bigserial PRIMARY KEY, at timestamptz NOT NULL DEFAULT now(),
        actor text NOT NULL, action text NOT NULL, subject text NOT NULL, detail text NOT NULL)""",
    """CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN RAISE 'the audit log only grows'; END $$""",
    """CREATE TRIGGER audit_only_grows BEFORE UPDATE OR DELETE OR TRUNCATE ON audit
        EXECUTE FUNCTION refuse_change()""",
    """ALTER TABLE tokens ADD owner text REFERENCES users, ADD expires_at timestamptz,
        ADD revoked_at timestamptz, ADD uses_left integer""",
    "UPDATE tokens SET owner = 'admin' WHERE kind = 'user'",
    """ALTER TABLE nodes ALTER folded_name DROP NOT NULL, ADD condition text, ADD reason text,
        ADD failures integer NOT NULL DEFAULT 0""",
    """ALTER TABLE runs DROP heartbeat_at, ADD owner text NOT NULL DEFAULT 'admin' REFERENCES users,
        ADD priority text NOT NULL DEFAULT 'normal', ADD expected_seconds float8 NOT NULL DEFAULT 0,
        ADD overtaken integer NOT NULL DEFAULT 0, ADD sitting integer NOT NULL DEFAULT 0,
        ADD stalls integer NOT NULL DEFAULT 0""",
    "ALTER TABLE trials ADD sitting integer NOT NULL DEFAULT 0",
    "CREATE INDEX trials_unfinished_idx ON trials (run_id) WHERE finished_at IS NULL",
    f"""CREATE TABLE air_claims ({_RUN}, room text, megahertz int4range,
        PRIMARY KEY (run_id, room, megahertz),
        CONSTRAINT air_once EXCLUDE USING gist (room WITH =, megahertz WITH &&, run_id WITH <>))""",
    """CREATE TABLE bookings (reservation uuid, node_id uuid REFERENCES nodes,
        owner text NOT NULL REFERENCES users, during tstzrange NOT NULL, note text NOT NULL,
        PRIMARY KEY (reservation, node_id),
        CONSTRAINT booked_once EXCLUDE USING gist (node_id WITH =, during WITH &&))""",
    f"""CREATE TABLE set_aside (id bigserial PRIMARY KEY, {_RUN}, sitting integer NOT NULL,
        trial integer NOT NULL, role text NOT NULL, number integer NOT NULL,
        payload bytea NOT NULL, signature bytea NOT NULL,
        UNIQUE (run_id, sitting, trial, role, number))""",
    "DROP INDEX samples_batch_id_idx",
    "CREATE INDEX samples_batch_id_id_idx ON samples (batch_id, id)",
    """CREATE OR REPLACE VIEW views.nodes AS
        SELECT name AS node, virtual, enrolled_at, seen_at, run_id AS run, condition
        FROM nodes LEFT JOIN leases ON node_id = id WHERE folded_name IS NOT NULL""",
)


def upgrade() -> None:
    for statement in _STATEMENTS:
        op.execute(statement)
