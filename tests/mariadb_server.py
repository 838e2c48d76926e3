"""Throwaway MariaDB and MySQL servers on free loopback ports."""

import getpass
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from tests.postgres_server import free_port

_PATIENCE_SECONDS = 60


class _Server:
    """A server that keeps its files in `folder`, with an empty database named test."""

    def __init__(self, folder, program, *settings):
        self._driver = pytest.importorskip("pymysql")
        self._program = program
        self.folder = Path(folder)
        self.port = free_port()
        self._settings = [
            "--no-defaults",
            f"--datadir={self.folder / 'data'}",
            # A server that starts deletes any temporary tables in this folder, even another's.
            f"--tmpdir={self.folder}",
            f"--user={getpass.getuser()}",
            "--innodb-flush-log-at-trx-commit=0",
            "--character-set-server=utf8mb4",
            *settings,
        ]

    def connect(self, database="test"):
        return self._driver.connect(
            host="127.0.0.1", port=self.port, user="root", database=database, autocommit=True
        )

    def start(self):
        log = self.folder / "log"
        address = ["--bind-address=127.0.0.1", f"--port={self.port}"]
        files = [f"--socket={self.folder / 'socket'}", f"--log-error={log}"]
        self._process = subprocess.Popen([self._program, *self._settings, *address, *files])
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                with self.connect(None) as connection:
                    return connection.query("CREATE DATABASE IF NOT EXISTS test")
            except self._driver.OperationalError:
                time.sleep(0.1)
        self.stop()
        raise RuntimeError(f"{self._program} did not start:\n{log.read_text()}")

    def stop(self):
        self._process.kill()
        self._process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


class MariaDBServer(_Server):
    def __init__(self, folder):
        program = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
        if program is None:
            pytest.skip("needs MariaDB: apt-get install mariadb-server")
        super().__init__(folder, program, "--innodb-log-file-size=8M")
        install = ["mariadb-install-db", *self._settings]
        install.append("--auth-root-authentication-method=normal")
        subprocess.run(install, check=True, capture_output=True)


class MySQLServer(_Server):
    """Oracle's MySQL. MariaDB installs a `mysqld` too, so HOTRANK_MYSQLD names the real one."""

    def __init__(self, folder):
        program = shutil.which(os.environ.get("HOTRANK_MYSQLD", ""))
        if program is None:
            pytest.skip(
                "needs MySQL: micromamba create -p DIR -c conda-forge mysql-server, "
                "and set HOTRANK_MYSQLD to DIR/bin/mysqld"
            )
        lean = ["--mysqlx=OFF", "--skip-log-bin", "--innodb-doublewrite=OFF"]
        super().__init__(folder, program, *lean, "--innodb-flush-method=nosync")
        install = [program, *self._settings, "--initialize-insecure"]
        subprocess.run(install, check=True, capture_output=True)
