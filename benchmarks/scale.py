"""`rank` on ten times the contest's rows: time should grow in step, and memory not at all."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import harness
from benchmarks.harness import Result

TIMES = 10
MAX_GROWTH, MAX_MEGABYTES = 12, 1000
_VOTES = round(8_600_000 * harness.SCALE)
_POSTS, _BLOCKS, _YEAR = 100_000, 10, 365 * 86_400


def run() -> Iterator[Result]:
    train = harness.simulated("contest") / "train.txt"
    yield _growth("showings, counted as they are read", train, repeated(train), "wilson")
    yield _growth("changeable votes, spilled", _votes(_VOTES), _votes(TIMES * _VOTES), "cooling")


def _growth(kind: str, small: Path, large: Path, method: str) -> Result:
    short, long = (
        harness.process(*harness.HOTRANK, "rank", path, "-m", method, repeat=repeat)
        for path, repeat in ((small, 3), (large, 1))
    )
    growth = long.seconds / short.seconds
    return Result(
        f"rank -m {method}, {TIMES * _VOTES / 1e6:g} M {kind}",
        f"{long}: {growth:.1f}x the time of a tenth ({short})",
        f"{MAX_GROWTH}x, {MAX_MEGABYTES:,} MB",
        growth <= MAX_GROWTH and long.megabytes < MAX_MEGABYTES,
    )


def repeated(train: Path) -> Path:
    """The log's rows, over and over."""
    path = train.with_name(f"train-x{TIMES}.txt")
    if not path.exists():
        with train.open("rb") as source, path.with_suffix(".part").open("wb") as target:
            target.write(header := source.readline())
            for _ in range(TIMES):
                source.seek(len(header))
                shutil.copyfileobj(source, target)
        path.with_suffix(".part").rename(path)
    return path


def _votes(rows: int) -> Path:
    """A year of random votes, in which a few posts get most, and voters grow with the rows."""
    path = harness.SCRATCH / f"votes-{rows}.csv"
    if not path.exists():
        random, size = np.random.default_rng(harness.SEED), rows // _BLOCKS
        with path.with_suffix(".part").open("wb") as target:
            for block in range(_BLOCKS):
                columns = {
                    "viewer": random.integers(rows // 10, size=size),
                    "item": (_POSTS * random.random(size) ** 3).astype(int),
                    "time": 1_700_000_000 + (block * size + np.arange(size)) * _YEAR // rows,
                    "action": pl.Series(["up", "down", "unvote"]).gather(
                        random.choice(3, size, p=[0.8, 0.15, 0.05])
                    ),
                }
                pl.DataFrame(columns).write_csv(target, include_header=block == 0)
        path.with_suffix(".part").rename(path)
    return path
