"""Alembic migrations. Imported only when a database is not at the current revision."""
