"""The journal of changes, in SQLite or PostgreSQL."""
