"""`rank`, `compare` and NDCG on the contest-sized log, against the scripts they replace."""

import json
import sys
from collections.abc import Iterator

import numpy as np

import hotrank
from benchmarks.harness import HOTRANK, PEERS, SCRATCH, Result, process, simulated, timed
from hotrank.evaluate.showings import showings


def run() -> Iterator[Result]:
    train = simulated("contest") / "train.txt"
    yield from _start_up()
    yield from _rank(train)
    yield from _compare(train)
    yield _ndcg(train)


def _start_up() -> Iterator[Result]:
    seconds = process(*HOTRANK, "--help", repeat=9).seconds
    yield Result("`hotrank --help`", f"{seconds:.2f} s", "0.2 s", seconds < 0.2)
    small = SCRATCH / "small.csv"
    small.write_text("item,ups,downs\n" + "".join(f"p{n},{n % 97},{n % 13}\n" for n in range(1000)))
    seconds = process(*HOTRANK, "rank", small, repeat=9).seconds
    yield Result("`rank`, 1,000 rows", f"{seconds:.2f} s", "0.6 s", seconds < 0.6)


def _rank(train) -> Iterator[Result]:
    ours = process(
        *HOTRANK, "rank", train, "-m", "wilson", "--top", 25, "--format", "json", repeat=7
    )
    scores = [row["score"] for row in json.loads(ours.output)]
    for name, script in (("pandas", "pandas_rank.py"), ("Polars", "polars_rank.py")):
        peer = process(sys.executable, PEERS / script, train, repeat=7)
        np.testing.assert_allclose(scores, json.loads(peer.output), rtol=1e-8)
        ratio = peer.seconds / ours.seconds
        measured = f"{ours}; {ratio:.1f}x {name} ({peer})"
        goal = 2.5 if name == "pandas" else 2
        met = ratio >= goal and ours.megabytes < 600
        yield Result("`rank -m wilson`, 8.6 M rows", measured, f"{goal}x, 600 MB", met)


def _compare(train) -> Iterator[Result]:
    methods = [word for name in ("votes", "average", "wilson", "bayes") for word in ("-m", name)]
    ours = process(*HOTRANK, "compare", train, *methods, "--format", "json", repeat=5)
    found = {row["method"]: row["ndcg@10"] for row in json.loads(ours.output)["results"]}
    peers = {
        "Polars": ("polars_compare.py", 2),
        "pandas with pytrec_eval": ("pandas_compare.py", 10),
    }
    for name, (script, goal) in peers.items():
        peer = process(sys.executable, PEERS / script, train, repeat=3)
        # The peers deal other folds and break ties by id, so they agree only roughly.
        for method, ndcg in json.loads(peer.output).items():
            np.testing.assert_allclose(found[method], ndcg, atol=0.005)
        ratio = peer.seconds / ours.seconds
        measured = f"{ours}; {ratio:.1f}x {name} ({peer.seconds:.1f} s)"
        met = ratio >= goal and ours.megabytes < 1000
        yield Result("`compare`, 4 methods, 5 folds", measured, f"{goal}x, 1 GB", met)


def _ndcg(train) -> Result:
    """ranx is given its own structures ready built, and compiled; ours starts from flat arrays."""
    import ranx

    log = hotrank.read(train)
    shown = showings(log.events, log.feedback)
    grades, scores = shown.grades, np.random.default_rng(0).random(len(shown))
    qrels, ranked = {}, {}
    for viewer, rows in enumerate(np.split(np.arange(len(shown)), shown.lists.starts[1:])):
        names = shown.pairs.item[rows].astype(str).tolist()
        if relevant := {n: int(g) for n, g in zip(names, grades[rows], strict=True) if g}:
            qrels[str(viewer)] = relevant
            ranked[str(viewer)] = dict(zip(names, scores[rows].tolist(), strict=True))
    qrels, ranked = ranx.Qrels(qrels), ranx.Run(ranked)

    def theirs() -> float:
        return ranx.evaluate(qrels, ranked, "ndcg_burges@10")

    def ours() -> float:
        return hotrank.ndcg(grades, scores, groups=shown.owner)

    np.testing.assert_allclose(ours(), theirs())
    seconds, peer = timed(ours, 7), timed(theirs, 5)
    measured = f"{seconds:.3f} s; {peer / seconds:.1f}x ranx ({peer:.2f} s)"
    return Result("NDCG@10, 6.1 M pairs", measured, "10x", peer / seconds >= 10)
