"""The journal in PostgreSQL, which any number of replicas share."""

from typing import Any

import psycopg

from hotrank.errors import InputError, Option
from hotrank.live.errors import StorageError
from hotrank.live.store.journal import Journal

# A server that has gone silent is given up on within seconds, unless the URL says otherwise.
_TIMEOUTS = {"connect_timeout": "3", "tcp_user_timeout": "10000", "keepalives_idle": "5"}
_SETTINGS = """
    SET lock_timeout = '20s';
    -- A frozen replica must not keep the lock from the others.
    SET idle_in_transaction_session_timeout = '10s';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'
"""
_LOCK = int.from_bytes(b"hotrank")


class PostgresJournal(Journal):
    is_shared = True
    begin = f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({_LOCK})"
    blob, sequence = "BYTEA", "BIGINT"

    def __init__(self, url: str, *, read_only: bool) -> None:
        try:
            given = psycopg.conninfo.conninfo_to_dict(url)
        except psycopg.Error:
            # Its message would quote the URL, password and all.
            raise InputError(
                f"{Option('db')}: write it as postgresql://USER@HOST:PORT/DATABASE."
            ) from None
        defaults = {name: value for name, value in _TIMEOUTS.items() if name not in given}
        self._conninfo = psycopg.conninfo.make_conninfo(url, **defaults)
        self._connection: psycopg.Connection | None = None
        try:
            self.prepare("The database", create=not read_only)
        except StorageError as error:
            self.close()
            raise InputError(
                f"{Option('db')}: {error} Check the URL, and that the server is up."
            ) from None

    def run(self, statement: str, *values: object) -> list[Any]:
        try:
            if self._connection is None:
                self._connection = psycopg.connect(self._conninfo, autocommit=True)
                self._connection.execute(_SETTINGS)
            query = statement.replace("?", "%s").encode()
            cursor = self._connection.execute(query, values or None, binary=bool(values))
            return cursor.fetchall() if cursor.description else []
        except psycopg.Error as error:
            # That ends any transaction. The next statement connects afresh.
            self.close()
            raise StorageError(f"PostgreSQL failed: {str(error).splitlines()[0]}.") from error

    def lift_time_limit(self) -> None:
        self.run("SET LOCAL idle_in_transaction_session_timeout = 0")

    def roll_back(self) -> None:
        if self._connection is not None:
            super().roll_back()

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None
