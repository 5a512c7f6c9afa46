"""The first release's tables, where migrations start. A new database gets the latest from `schema.create`."""

revision = "0001"
down_revision = None
