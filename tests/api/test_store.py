"""What the database guarantees, on a real PostgreSQL."""

import uuid

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, select, text
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from hoplab.errors import Refusal
from hoplab.model.wire.base import Signed
from hoplab.model.wire.results import Batch, Sample
from hoplab.server.store import batches, samples, tables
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


def test_a_samples_name_stays_text_and_a_lost_probe_stays_null(database, run):
    names = ['a,"b"}', "NULL", "c\\\n", "NULL"]
    own = [
        Sample(step=2, metric=name, sequence=2**32 - 1, time_s=1e-7, value=value, detail={})
        for name, value in zip(names, [None, -1.5e300, 0.1, 0.0], strict=True)
    ]
    head = {"protocol": 1, "run": str(run), "trial": 0, "role": "a", "number": 99}
    batch = Batch(**head, samples=own, steps=[], claims=[], end=None)
    with Session(database.engine) as session:
        signed = Signed(payload=batch.model_dump_json(), signature=b"x")
        batches.insert_one(session, run, signed, batch)
        seen = "SELECT metric, sequence, time_s, value FROM views.samples WHERE sequence > 1e9"
        expected = [(each.metric, each.sequence, each.time_s, each.value) for each in own]
        assert session.execute(text(seen)).all() == expected
        assert [each.metric for each in samples.page(session, run, 0, 100)[-4:]] == names
