"""The command as a process: full disks, signals and legacy encodings."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest

SUFFIXES = [".csv", ".json", ".jsonl", ".parquet", ".xlsx", ".txt"]
SHOP = "item,ups,downs,title\n" + "".join(f"i{at},{at},1,茶 {at**5}\n" for at in range(3000))
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and POSIX signals")

# Past this size a write fails, as it does on a full disk.
SMALL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))"
STOP_AT = "import os, {0}; {0}.{1} = lambda *_: os.kill(os.getpid(), 15)"


@pytest.fixture
def start(tmp_path, write):
    """Start the command after some Python of our own, beside shop.csv and an empty TMPDIR."""
    write("shop.csv", SHOP)
    (tmp_path / "tmp").mkdir()

    def start(*arguments, first="", stdout=subprocess.PIPE, **variables):
        code = f"{first}\nfrom hotrank.cli import main; main()"
        return subprocess.Popen(
            [sys.executable, "-B", "-c", code, *arguments],
            cwd=tmp_path,
            env=os.environ | {"TMPDIR": str(tmp_path / "tmp")} | variables,
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=subprocess.PIPE,
        )

    return start


def left_in(folder):
    return {path.name for path in folder.rglob("*")} - {"shop.csv", "tmp"}


def last_words(process, piped=None):
    """The one error that a process ends with."""
    lines = process.communicate(piped)[1].decode().splitlines()
    assert process.returncode == 2, lines
    assert all(line.startswith(("Read ", "Ranked ")) for line in lines[:-1]), lines
    return lines[-1]


@on_linux
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_write_that_fails_midway_leaves_the_old_file(start, write, tmp_path, suffix):
    old = write(f"out{suffix}", "old")
    process = start("rank", "shop.csv", "-o", old.name, first=SMALL_DISK)
    assert "cannot write it (File too large" in last_words(process)
    assert (left_in(tmp_path), old.read_text()) == ({old.name}, "old")


@on_linux
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_full_disk(run, write, tmp_path, suffix):
    (tmp_path / f"out{suffix}").symlink_to("/dev/full")
    done = run("rank", write("shop.csv", SHOP), "-o", f"out{suffix}")
    assert done.code == 2
    assert done.err.endswith("Free some space, or choose another place.\n")


@on_linux
def test_standard_output_on_a_full_disk(start):
    with Path("/dev/full").open("wb") as full:
        assert "standard output: cannot" in last_words(start("rank", "shop.csv", stdout=full))
        assert "No space left" in last_words(start("--help", stdout=full))


@on_linux
def test_no_room_for_piped_input(start, tmp_path):
    assert "TMPDIR" in last_words(start("rank", "-", first=SMALL_DISK), SHOP.encode())
    assert left_in(tmp_path) == set()


@on_linux
@pytest.mark.parametrize(
    ("suffix", "moment"),
    [*((each, ("os", "fsync")) for each in SUFFIXES), (".xlsx", ("zipfile", "ZipFile.write"))],
)
def test_sigterm_while_writing_leaves_nothing(start, tmp_path, suffix, moment):
    process = start("rank", "-", "-o", f"out{suffix}", first=STOP_AT.format(*moment))
    assert b"Traceback" not in process.communicate(SHOP.encode())[1]
    assert (process.returncode, left_in(tmp_path)) == (-signal.SIGTERM, set())


@on_linux
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_while_waiting_on_a_pipe_leaves_nothing(start, tmp_path, name):
    number, deadline = getattr(signal, name), time.monotonic() + 60
    with start("rank", "-", first=f"import signal; signal.signal({number}, signal.SIG_DFL)") as it:
        while "input" not in left_in(tmp_path):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        it.send_signal(number)
        assert (it.wait(60), left_in(tmp_path)) == (-number, set())


@pytest.mark.parametrize(
    "legacy",
    [
        {"PYTHONIOENCODING": "cp1252"},
        {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
    ],
)
def test_redirected_output_is_utf8(start, write, legacy):
    assert "茶" in start("rank", "shop.csv", **legacy).communicate()[0].decode()
    write("bad.csv", "item,ups\na,很多\n")
    assert "'很多'" in last_words(start("rank", "bad.csv", **legacy))


def test_time_zones_need_no_database_from_the_system(start, tmp_path):
    seen = pl.Series([0], dtype=pl.Datetime("us", "Asia/Shanghai"))
    pl.DataFrame({"item": "a", "ups": 1, "seen": seen}).write_parquet(tmp_path / "shop.parquet")
    out, _ = start("rank", "shop.parquet", "--keep", "all", PYTHONTZPATH="").communicate()
    assert b"1970-01-01 08:00:00+08:00" in out
