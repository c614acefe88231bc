"""The role for Grafana and other readers. It sees the views and nothing else."""

from psycopg import sql
from sqlalchemy import text
from sqlalchemy.orm import Session

ROLE = "hoplab_reader"
PASSWORD_FILE = "reader.password"
_STATEMENTS = (
    "ALTER ROLE {role} LOGIN PASSWORD {password}",
    "ALTER ROLE {role} SET search_path = views",
    "ALTER ROLE {role} SET statement_timeout = '30s'",
    "GRANT USAGE ON SCHEMA views TO {role}",
    "GRANT SELECT ON ALL TABLES IN SCHEMA views TO {role}",
    # Before PostgreSQL 15, every role could make tables.
    "REVOKE CREATE ON SCHEMA public FROM PUBLIC",
)


def password_in(stored: bytes) -> str | None:
    """None if the file is damaged."""
    text = stored.decode("utf-8-sig", errors="replace").strip()
    return text if text and text.isprintable() and "\ufffd" not in text else None


def provide(session: Session, password: str) -> None:
    known = session.scalar(text("SELECT to_regrole(:role)"), {"role": ROLE})
    words = {"role": sql.Identifier(ROLE), "password": sql.Literal(password)}
    for statement in _STATEMENTS if known else ("CREATE ROLE {role}", *_STATEMENTS):
        # These statements take no parameters, so psycopg does the quoting.
        quoted = sql.SQL(statement).format(**words).as_string()
        session.connection().exec_driver_sql(quoted, execution_options={"no_parameters": True})
