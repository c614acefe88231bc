"""What the database guarantees, on a real PostgreSQL."""

import uuid

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, select
from sqlalchemy.exc import IntegrityError

from hoplab.errors import Refusal
from hoplab.model.wire.base import Signed
from hoplab.model.wire.results import Batch
from hoplab.server.store import batches, tables
from hoplab.server.store.database import Database
from tests.support.harness import rtt


@pytest.fixture(scope="module")
def database(lab):
    opened = Database(lab.database_url())
    yield opened
    opened.engine.dispose()


@pytest.fixture(scope="module")
def run(hoplab):
    return uuid.UUID(hoplab.run(measure=[rtt(5)])["id"])


def node_of(database, run, role):
    return database.transact(lambda session: session.get(tables.RunNode, (run, role)).node_id)


def test_the_migrations_give_the_tables_that_the_code_expects(database):
    with database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.Table.metadata) == []


def test_a_batch_is_stored_once_and_only_from_its_own_node(database, lab, run):
    [stored] = [b for b in lab.get(f"runs/{run}/batches") if (b["role"], b["number"]) == ("a", 0)]

    def upload(role, payload):
        signed, batch = Signed(payload=payload, signature=b"x"), Batch.model_validate_json(payload)
        database.transact(batches.add, node_of(database, run, role), signed, batch)

    upload("a", stored["payload"])
    with pytest.raises(Refusal, match="another batch"):
        upload("a", stored["payload"] + " ")
    with pytest.raises(Refusal, match="did not play"):
        upload("b", stored["payload"])
    assert len(lab.get(f"runs/{run}/samples")) == 5


def test_a_node_cannot_be_leased_twice(database, run):
    lease = tables.Lease.__table__.insert().values(node_id=node_of(database, run, "a"), run_id=run)
    with pytest.raises(IntegrityError):
        database.transact(lambda session: [session.execute(lease) for _ in range(2)])
    assert database.transact(lambda s: s.scalar(select(func.count(tables.Lease.node_id)))) == 0
