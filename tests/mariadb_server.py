"""A throwaway MariaDB server on a free loopback port."""

import getpass
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from tests.postgres_server import free_port

_PATIENCE_SECONDS = 60


class MariaDBServer:
    """A server that keeps its files in `folder`, with an empty database named test."""

    def __init__(self, folder):
        self._driver = pytest.importorskip("pymysql")
        self._program = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
        if self._program is None:
            pytest.skip("needs MariaDB: apt-get install mariadb-server")
        self.folder = Path(folder)
        self.port = free_port()
        self._settings = [
            "--no-defaults",
            f"--datadir={self.folder / 'data'}",
            f"--user={getpass.getuser()}",
            "--innodb-log-file-size=8M",
            "--innodb-flush-log-at-trx-commit=0",
            "--character-set-server=utf8mb4",
        ]
        install = [
            "mariadb-install-db",
            *self._settings,
            "--auth-root-authentication-method=normal",
        ]
        subprocess.run(install, check=True, capture_output=True)

    def connect(self):
        return self._driver.connect(
            host="127.0.0.1", port=self.port, user="root", database="test", autocommit=True
        )

    def start(self):
        log = self.folder / "log"
        address = ["--bind-address=127.0.0.1", f"--port={self.port}"]
        files = [f"--socket={self.folder / 'socket'}", f"--log-error={log}"]
        self._process = subprocess.Popen([self._program, *self._settings, *address, *files])
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                return self.connect().close()
            except self._driver.OperationalError:
                time.sleep(0.1)
        self.stop()
        raise RuntimeError(f"MariaDB did not start:\n{log.read_text()}")

    def stop(self):
        self._process.kill()
        self._process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
