"""Alembic's entry point. `Database.migrate` hands it a connection."""

from alembic import context

from hoplab.server.store.tables import Table

context.configure(context.config.attributes["connection"], target_metadata=Table.metadata)
with context.begin_transaction():
    context.run_migrations()
