"""Set up a virtual environment in .venv, then run the tests or any hotrank command in it.

    python run.py demo
    python run.py test

It needs only Python 3.11 or later. HOTRANK_EXTRAS names the extras to install.
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".venv"
PYTHON = HOME / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install(extras: str) -> None:
    """Install the project, unless this very set-up has been done before."""
    constraints = ROOT / "constraints.txt"
    wanted = (ROOT / "pyproject.toml").read_bytes() + constraints.read_bytes() + extras.encode()
    done = HOME / f"installed-{hashlib.sha256(wanted).hexdigest()[:16]}"
    if done.exists():
        return
    print(f"Installing into {HOME} ...", file=sys.stderr)
    if not (HOME / "pyvenv.cfg").exists() or not list(PYTHON.parent.glob("pip*")):
        venv.create(HOME, with_pip=True)
    project = f".[{extras}]" if extras else "."
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "-c", constraints.name, "-e", project]
    ran = subprocess.run(pip, cwd=ROOT, stderr=subprocess.PIPE, text=True, check=False)
    if ran.returncode:
        sys.exit(f"{ran.stderr}The installation failed.")
    done.touch()


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 (this runs before anything has checked)
        sys.exit("hotrank needs Python 3.11 or later.")
    testing = arguments[:1] == ["test"]
    install(os.environ.get("HOTRANK_EXTRAS", "test" if testing else ""))
    if testing:
        pytest = [PYTHON, "-m", "pytest", "-n", "2", "--dist", "loadfile", *arguments[1:]]
        return subprocess.call(pytest, cwd=ROOT)
    return subprocess.call([PYTHON, "-m", "hotrank", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
