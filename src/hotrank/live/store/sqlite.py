"""The journal in an SQLite file, which one process writes."""

import sqlite3
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from hotrank.errors import InputError, Option
from hotrank.live.errors import StorageError
from hotrank.live.store.journal import Journal

_SETTINGS = ("journal_mode = WAL", "synchronous = FULL", "fullfsync = ON", "secure_delete = ON")


class SqliteJournal(Journal):
    is_shared = False
    begin, blob, sequence = "BEGIN IMMEDIATE", "BLOB", "INTEGER"

    def __init__(self, path: Path | None, *, read_only: bool) -> None:
        """Without a path, it is held in memory."""
        with ExitStack() as opened:
            try:
                if path is not None and not read_only:
                    opened.enter_context(closing(_lock_file(path)))
                mode = "ro" if read_only else "rwc"
                uri = ":memory:" if path is None else f"{path.resolve().as_uri()}?mode={mode}"
                self._connection = opened.enter_context(closing(_connect(uri)))
                for setting in () if read_only else _SETTINGS:
                    self.run(f"PRAGMA {setting}")
                self.prepare(str(path), create=not read_only)
            except (sqlite3.Error, OSError) as error:
                raise InputError(
                    f"{path}: cannot open it as hotrank's database ({error.__cause__ or error}). "
                    "Check the path."
                ) from None
            self._opened = opened.pop_all()

    def run(self, statement: str, *values: object) -> list[Any]:
        try:
            return self._connection.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise StorageError(f"SQLite failed: {error}. Is the disk full?") from error

    def purge(self) -> None:
        with suppress(StorageError):
            self.run("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._opened.close()


def _connect(uri: str, timeout: float = 5.0) -> sqlite3.Connection:
    return sqlite3.connect(
        uri, timeout=timeout, isolation_level=None, check_same_thread=False, uri=True
    )


def _lock_file(path: Path) -> sqlite3.Connection:
    """Keep other writers out until this process ends. Readers never see this separate file."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        path.touch(mode=0o600)
    lock = _connect(path.with_name(f"{path.name}-lock").as_uri(), timeout=0)
    try:
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        lock.close()
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        raise InputError(
            f"{path} is in use by another hotrank. Stop that one, or use PostgreSQL "
            f"({Option('db', 'postgresql://...')}), which several can share."
        ) from None
    return lock
