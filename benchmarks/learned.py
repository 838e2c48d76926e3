"""The learned methods: their time at full contest size, and their gain for new viewers."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

import hotrank
from benchmarks import harness
from benchmarks.harness import HOTRANK, Result
from hotrank.learn.svmrank.hinge import PairwiseHinge
from hotrank.learn.svmrank.solver import solve
from hotrank.learn.svmrank.terms import RankingProblem
from hotrank.methods.base import Task
from hotrank.tally.tallies import Tallies

MOST_MEGABYTES = 3000
SECONDS_TO_FIT = {"adjusted": 15, "svmrank": 30, "auto": 120}
SECONDS_TO_RECOMMEND = 5
# The scale at which LinearSVC's explicit pairs come close to filling the same memory.
PEER_SCALE = 0.06
COST = 0.01
STOCK = ("votes", "average", "net", "wilson", "bayes", "dirichlet")


def run() -> Iterator[Result]:
    folder = harness.simulated("contest")
    yield from _speeds(folder)
    yield _against_linear_svc(_read(harness.simulated("contest", PEER_SCALE)))
    yield _gain("simulated contest", _read(folder), ["wilson"], least=0.04)
    if harness.REAL_DATA.is_dir():
        dating = harness.REAL_DATA / "speed-dating"
        graded = {"actions": "met=0,yes=1,match=2", "people": True}
        log = hotrank.read(dating / "log.csv", items=dating / "members.csv", **graded)
        yield _gain("speed dating", log, STOCK)
        ratings = harness.REAL_DATA / "movietweetings" / "ratings.dat"
        log = hotrank.read(ratings, columns="viewer,item,rating,time", like=8)
        yield _gain("MovieTweetings", log, STOCK)


def _read(folder: Path) -> hotrank.Log:
    return hotrank.read(folder / "train.txt", items=sorted(folder.glob("profile_*")))


def _speeds(folder: Path) -> Iterator[Result]:
    data = [folder / "train.txt"]
    data += [part for path in sorted(folder.glob("profile_*")) for part in ("--items", path)]
    for name, seconds in SECONDS_TO_FIT.items():
        took = harness.process(*HOTRANK, "fit", *data, "-m", name, "-o", folder / f"{name}.json")
        yield _timing(f"fit -m {name}", took, seconds)
    asked = ("-m", folder / "auto.json", "--candidates", folder / "test.txt")
    took = harness.process(
        *HOTRANK, "recommend", *data, *asked, "-o", folder / "lists.csv", repeat=3
    )
    yield _timing("recommend, every test candidate", took, SECONDS_TO_RECOMMEND)


def _timing(name: str, took: harness.Run, seconds: float) -> Result:
    met = took.seconds < seconds and took.megabytes < MOST_MEGABYTES
    return Result(name, str(took), f"{seconds} s, 3 GB", met)


def _against_linear_svc(log: hotrank.Log) -> Result:
    """Both start from the same rows of features, and minimise the same objective."""
    from sklearn.svm import LinearSVC

    problem = RankingProblem.pose(Tallies(log, log.newest), Task())
    rows, cost = np.column_stack(problem.design.columns(slice(None))), COST / len(problem.lists)
    weights = {}

    def differences() -> np.ndarray:
        parts, bounds = [], problem.lists.bounds[1:-1]
        for own, labels in zip(
            np.split(rows, bounds), np.split(problem.labels, bounds), strict=True
        ):
            approved = np.flatnonzero(labels)
            higher, lower = np.nonzero(labels[approved, None] > labels)
            parts.append(own[approved[higher]] - own[lower])
        return np.concatenate(parts)

    def ours() -> None:
        hinge = PairwiseHinge(problem.labels, problem.lists)
        weights["ours"] = solve(problem.design, hinge, COST).weights

    def theirs() -> None:
        pairs = differences()
        signs = np.resize([1.0, -1.0], len(pairs))
        pairs *= signs[:, None]
        peer = LinearSVC(C=cost, loss="hinge", fit_intercept=False, random_state=0)
        weights["theirs"] = peer.fit(pairs, signs).coef_[0]

    seconds, peer_seconds = harness.timed(ours, repeat=3), harness.timed(theirs)
    pairs = differences()
    own, peer = (w @ w / 2 + cost * np.maximum(0, 1 - pairs @ w).sum() for w in weights.values())
    return Result(
        f"svmrank's solver, {len(pairs) / 1e6:.1f} M pairs",
        f"{seconds:.2f} s, {peer_seconds / seconds:.0f}x LinearSVC; "
        f"objective {own:.7g} against {peer:.7g}",
        "2x",
        bool(peer_seconds >= 2 * seconds and own <= peer * (1 + 1e-6)),
    )


def _gain(name: str, log: hotrank.Log, rivals: Sequence[str], least: float = 0.0) -> Result:
    """`auto` over the best of the rivals, as a share of that rival's NDCG@10."""
    rival = hotrank.compare(log, rivals).leader
    lift = hotrank.compare(log, ["auto"], baseline=rival.method)["auto"].lift
    gain, margin = lift.mean / rival.ndcg[10], lift.margin / rival.ndcg[10]
    measured = f"{gain:+.1%} ±{margin:.1%} over {rival.method}"
    goal = f"{least:+.0%}" if least else "more than noise"
    return Result(f"auto for new viewers, {name}", measured, goal, gain > max(least, margin))
