"""`rank`, `compare` and NDCG on large simulated logs, against the scripts that they replace."""

import json
import sys
from collections.abc import Iterator

import numpy as np
import polars as pl

import hotrank
from benchmarks.harness import (
    HOTRANK,
    PEERS,
    SCALE,
    SCRATCH,
    SEED,
    Result,
    process,
    race,
    simulated,
    timed,
)
from hotrank.evaluate.showings import showings

TOP = ("--top", 25, "--format", "json")
NOW, YEAR = 1_760_000_000, 365 * 86_400


def run() -> Iterator[Result]:
    train = simulated("contest") / "train.txt"
    yield from _start_up()
    yield from _rank(train)
    yield from _rank_votes()
    yield _rank_orders()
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
    ours, pandas, polars = race(
        (*HOTRANK, "rank", train, "-m", "wilson", *TOP),
        (sys.executable, PEERS / "pandas_rank.py", train),
        (sys.executable, PEERS / "polars_rank.py", train),
        repeat=9,
    )
    for name, peer, goal in (("pandas", pandas, 1.5), ("Polars", polars, 1 / 1.4)):
        yield _against("`rank -m wilson`, 8.6 M rows", ours, name, peer, goal)


def _rank_votes() -> Iterator[Result]:
    for path in _votes():
        ours, peer = race(
            (*HOTRANK, "rank", path, "-m", "cooling:half_life=1d", "--now", NOW, *TOP),
            (sys.executable, PEERS / "duckdb_cooling.py", path, NOW),
            repeat=5,
        )
        yield _against(f"`rank -m cooling`, 10 M votes in {path.suffix}", ours, "DuckDB", peer, 1)


def _rank_orders() -> Result:
    ours, peer = race(
        (*HOTRANK, "rank", _orders(), "-m", "net", *TOP),
        (sys.executable, PEERS / "polars_orders.py", _orders()),
        repeat=3,
    )
    return _against("`rank -m net`, 5 M orders in nine columns", ours, "Polars", peer, 1)


def _orders():
    """A shop's export, in which each row repeats its product's name, category and price."""
    path = SCRATCH / f"orders-{SCALE:g}-{SEED}.csv"
    if not path.exists():
        chance, rows = np.random.default_rng(SEED), int(5_000_000 * SCALE)
        appeal = chance.lognormal(0, 2, rows // 50)
        item = chance.choice(len(appeal), rows, p=appeal / appeal.sum())
        number, customer = pl.Series(item).cast(pl.String), chance.integers(rows // 5, size=rows)
        orders = {
            "order_id": np.arange(rows) // 3 + 10**7,
            "customer_id": customer,
            "sku": "SKU-" + number,
            "product_name": "Café mug, no. " + number,
            "category": pl.Series(["Kitchen", "Home and garden", "Gifts"]).gather(item % 3),
            "quantity": chance.geometric(0.6, rows),
            "price": item % 89 + 0.5,
            "country": pl.Series(["France", "Germany", "United Kingdom"]).gather(customer % 3),
            "ordered_at": pl.from_epoch(pl.Series(np.linspace(NOW - YEAR, NOW, rows).astype(int))),
        }
        pl.DataFrame(orders).write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")
    return path


def _against(work, ours, name, peer, goal) -> Result:
    scores = [row["score"] for row in json.loads(ours.output)]
    np.testing.assert_allclose(scores, json.loads(peer.output), rtol=1e-8)
    ratio = peer.seconds / ours.seconds
    return Result(work, f"{ours}; {ratio:.2f}x {name} ({peer})", f"{goal:.2g}x", ratio >= goal)


def _votes():
    """A year of votes as sites export them: text ids, ISO times, and a twentieth changed later."""
    paths = [SCRATCH / f"votes-{SCALE:g}-{SEED}.{kind}" for kind in ("csv", "parquet")]
    if not paths[1].exists():
        chance, rows = np.random.default_rng(SEED), int(10_000_000 * SCALE)
        appeal, changed = chance.lognormal(0, 1.5, rows // 100), rows // 20
        item = chance.choice(len(appeal), rows, p=appeal / appeal.sum())
        viewer = chance.integers(rows // 10, size=rows)
        item[:changed], viewer[:changed] = item[-changed:], viewer[-changed:]
        order = np.argsort(item / len(appeal) + chance.exponential(1e-3, rows))
        action = chance.choice(3, rows, p=[0.8, 0.17, 0.03])
        votes = pl.DataFrame(
            {
                "viewer": "user-" + pl.Series(viewer[order]).cast(pl.String),
                "item": "post-" + pl.Series(item[order]).cast(pl.String),
                "action": pl.Series(["up", "down", "unvote"]).gather(action),
                "time": pl.from_epoch(pl.Series(np.linspace(NOW - YEAR, NOW, rows).astype(int))),
            }
        )
        votes.write_csv(paths[0], datetime_format="%Y-%m-%dT%H:%M:%SZ")
        votes.write_parquet(paths[1])
    return paths


def _compare(train) -> Iterator[Result]:
    methods = [word for name in ("votes", "average", "wilson", "bayes") for word in ("-m", name)]
    ours, polars = race(
        (*HOTRANK, "compare", train, *methods, "--format", "json"),
        (sys.executable, PEERS / "polars_compare.py", train),
        repeat=5,
    )
    pandas = process(sys.executable, PEERS / "pandas_compare.py", train)
    found = {row["method"]: row["ndcg@10"] for row in json.loads(ours.output)["results"]}
    for name, peer, goal in (("Polars", polars, 2), ("pandas with pytrec_eval", pandas, 10)):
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
