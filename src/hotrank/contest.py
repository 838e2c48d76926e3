"""The workflow of the 2011 Jiayuan dating contest, on its own file formats.

A labels or ranks file has a line per viewer and a number per candidate, both in ascending id.
"""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias, Unpack

import numpy as np
import polars as pl

from hotrank import catalog
from hotrank.api import inputs
from hotrank.api.evaluate import compare
from hotrank.api.inputs import Data
from hotrank.api.rank import ready
from hotrank.arrays import Ints
from hotrank.data.events import Events, Pairs
from hotrank.data.log import Catalog, Log
from hotrank.data.options import ReadOptions, Source
from hotrank.data.reading import read
from hotrank.errors import InputError
from hotrank.evaluate.showings import showings
from hotrank.evaluate.splits import FOLDS, SplitName, deal, row_folds
from hotrank.files import replacing
from hotrank.metrics.lists import Lists
from hotrank.metrics.ndcg import MAX_GRADE, Judge, gain_of
from hotrank.table import text_table
from hotrank.tally.tallies import Tallies

FilePath: TypeAlias = str | os.PathLike[str]
HeldOut: TypeAlias = Literal["viewers", "rows"]

# Zhou Weiran and Yan Cheng (2012), on the real data: NDCG@10 and @20.
PUBLISHED: dict[SplitName, dict[str, tuple[float, float]]] = {
    "none": {
        "random": (0.0866, 0.1164),
        "votes": (0.1579, 0.1927),
        "average:click=10,msg=100": (0.2295, 0.2729),
        "average": (0.2571, 0.3000),
        "svmrank:labels=popularity": (0.2571, 0.3000),
        "wilson": (0.2636, 0.3065),
        "bayes": (0.2537, 0.2963),
    },
    "rows": {
        "votes": (0.5761, 0.6026),
        "average:click=10,msg=100": (0.6251, 0.6532),
        "average": (0.6346, 0.6619),
        "svmrank:labels=popularity": (0.6344, 0.6618),
        "wilson": (0.6373, 0.6641),
        "bayes": (0.6360, 0.6633),
    },
    "viewers": {},
}
_PROFILES = ("profile_m.txt", "profile_f.txt")
_PROTOCOLS = {"none": "training set", "rows": "held-out rows", "viewers": "new viewers"}


def split(
    train: Data, fold: int, folder: FilePath, *, by: HeldOut = "viewers", seed: int = 0
) -> list[Path]:
    """Hold out one fold of five, and write train.txt, test.txt and the test's labels.txt."""
    inputs.choice(by, HeldOut, "--split")
    if not 0 <= fold <= FOLDS:
        raise InputError(f"--fold: {fold} is not a fold. Give 1 to {FOLDS}.")
    paths = [Path(folder) / name for name in ("train.txt", "test.txt", "labels.txt")]
    if isinstance(train, str | os.PathLike) and Path(train).resolve() in map(Path.resolve, paths):
        raise InputError(f"The split would overwrite {train}. Give another folder with -o.")
    log = read(train)
    events, viewers = log.events, _viewers(log)
    folds = row_folds(len(events), seed) if by == "rows" else deal(log.viewers.ids, seed)[viewers]
    held = folds == (fold - 1) % FOLDS
    test = _frame(log, events[held])
    times_shown = (pl.col("ACTION") == "rec").sum().alias("REC_TIMES")
    candidates = test.group_by("USER_ID_A", "USER_ID_B", maintain_order=True).agg(times_shown)
    with replacing(paths[0]) as kept, replacing(paths[1]) as asked, replacing(paths[2]) as answers:
        _frame(log, events[~held]).write_csv(kept, separator=" ")
        candidates.write_csv(asked, separator=" ")
        answers.write_text(_labels(log, events[held]))
    return paths


def labels(log: Data, **reading: Unpack[ReadOptions]) -> str:
    """The text of a labels file: each viewer's highest grade for each candidate."""
    checked = read(log, **reading)
    _viewers(checked)
    return _labels(checked, checked.events.standing(checked.newest))


def ranks(
    train: Data,
    candidates: Source,
    method: catalog.MethodLike | None = None,
    **reading: Unpack[ReadOptions],
) -> str:
    """The text of a submission: each candidate's rank among its viewer's, from 1.

    Unless other tables are given, the profile files beside `train` supply the attributes.
    """
    if not any(reading.get(side) for side in ("items", "viewers")) and (found := _beside(train)):
        reading["items"] = found
    named = catalog.method(method) if method else None
    log = read(train, candidates=candidates, **inputs.reading_for(train, [named], reading))
    pairs, tallies = log.candidates, Tallies(log, log.newest)
    if pairs is None:
        raise InputError("Give the candidates to rank: a table of viewers and items.")
    keys = ready(inputs.chosen(named, log)[0], tallies).pair_scores(tallies, pairs).key
    lists = Lists.of_runs(pairs.viewer)
    places = np.empty(len(pairs), np.int64)
    places[lists.top(keys, len(pairs))] = lists.places
    return _lines(log, pairs, places + 1)


def evaluate(labels: FilePath, ranks: FilePath) -> dict[str, float]:
    """Score a submission as the contest did: a viewer with no click scores 1."""
    (grades, lists), (places, ranked) = _read_lines(labels), _read_lines(ranks)
    if len(lists) != len(ranked):
        raise InputError(
            f"{ranks} has {len(ranked):,} lines and {labels} has {len(lists):,}. "
            "Make both from the same viewers."
        )
    if len(uneven := np.flatnonzero(lists.lengths != ranked.lengths)):
        line = uneven[0]
        raise InputError(
            f"{ranks}, line {line + 1}: {ranked.lengths[line]} ranks for {lists.lengths[line]} "
            "labels. Make both from the same candidates."
        )
    owners = lists.owners(np.arange(len(places)))
    if len(wrong := np.flatnonzero(places[np.lexsort((places, owners))] != lists.places + 1)):
        line = owners[wrong[0]]
        raise InputError(
            f"{ranks}, line {line + 1}: not a permutation. Use each rank from 1 to "
            f"{lists.lengths[line]} once."
        )
    if grades.max() > MAX_GRADE:
        line = owners[grades.argmax()]
        raise InputError(
            f"{labels}, line {line + 1}: a grade is over {MAX_GRADE}. Give LABELS first."
        )
    relevant = np.flatnonzero(grades > 0)
    judge = Judge(lists, relevant, gain_of(grades[relevant].astype(float)), (10, 20))
    at_10, at_20 = np.nan_to_num(judge(-places.astype(float)), nan=1.0).mean(axis=0).tolist()
    return {"ndcg@10": at_10, "ndcg@20": at_20}


@dataclass(frozen=True, repr=False)
class Reproduction:
    """A row for each protocol and method: NDCG on these files, and as published."""

    frame: pl.DataFrame
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        methods = self.frame["method"].unique(maintain_order=True).to_list()
        rows = []
        for (name,), part in self.frame.group_by("split", maintain_order=True):
            for depth in (10, 20):
                for source, prefix in (("published", "published@"), ("these files", "ndcg@")):
                    values = part[f"{prefix}{depth}"]
                    if values.count():
                        cells = (None if value is None else f"{value:.4f}" for value in values)
                        rows.append([f"{_PROTOCOLS[name]} @{depth}", source, *cells])
        table = text_table(["", "", *methods], rows, right="ll" + "r" * len(methods))
        return (
            f"{table}\n\nPublished: Zhou Weiran and Yan Cheng (2012), on the real data. Their two "
            "protocols score a viewer with no click as 1, and both flatter; new viewers does not."
        )


def reproduce(folder: FilePath, *, seed: int = 0) -> Reproduction:
    """Run the published study on a folder that holds train.txt and both profile files."""
    log = read(Path(folder) / "train.txt", items=[Path(folder) / name for name in _PROFILES])
    methods = [*PUBLISHED["none"], "adjusted"]
    rows = []
    for name, published in PUBLISHED.items():
        empty: Literal["skip", "one"] = "one" if published else "skip"
        comparison = compare(log, methods, split=name, empty=empty, seed=seed)
        for spec in methods:
            ndcg = comparison[spec].ndcg
            rows.append((name, spec, ndcg[10], ndcg[20], *published.get(spec, (None, None))))
    columns = ["split", "method", "ndcg@10", "ndcg@20", "published@10", "published@20"]
    return Reproduction(pl.DataFrame(rows, columns, orient="row"), log.notes)


def _beside(train: Data) -> list[Path]:
    """The profile files in the folder of `train`."""
    if not isinstance(train, str | os.PathLike):
        return []
    return [path for name in _PROFILES if (path := Path(train).parent / name).is_file()]


def _viewers(log: Log) -> Ints:
    if log.events.viewer is None or log.events.viewer.min(initial=0) < 0:
        raise InputError(f"{log.source}: every row needs a viewer, such as USER_ID_A. Add them.")
    return log.events.viewer


def _frame(log: Log, events: Events) -> pl.DataFrame:
    actions = pl.Series([action.name for action in log.feedback.actions])
    columns = {
        "USER_ID_A": log.viewers.ids.gather(np.asarray(events.viewer)),
        "USER_ID_B": log.items.ids.gather(events.item),
        "ROUND": np.ones(len(events), int) if events.round is None else events.round,
        "ACTION": actions.gather(events.action),
    }
    return pl.DataFrame(columns)


def _labels(log: Log, events: Events) -> str:
    shown = showings(events, log.feedback)
    return _lines(log, shown.pairs, shown.grades.astype(np.int64))


def _lines(log: Log, pairs: Pairs, numbers: Ints) -> str:
    viewer, item = _ascending(log.viewers)[pairs.viewer], _ascending(log.items)[pairs.item]
    order = np.argsort(viewer << 32 | item)
    frame = pl.DataFrame({"viewer": viewer[order], "number": numbers[order]})
    joined = pl.col("number").cast(pl.String).str.join(" ")
    lines = frame.group_by("viewer", maintain_order=True).agg(joined)["number"]
    return "".join(f"{line}\n" for line in lines)


def _ascending(members: Catalog) -> Ints:
    """Each id's place in numeric order, or in text order if they are not all numbers."""
    numbers = members.ids.cast(pl.Int64, strict=False)
    return (
        (members.ids if numbers.has_nulls() else numbers).rank("ordinal").cast(pl.Int64).to_numpy()
    )


def _read_lines(path: FilePath) -> tuple[Ints, Lists]:
    try:
        lines = Path(path).read_text("utf-8-sig", errors="replace").rstrip().splitlines()
    except OSError as error:
        raise InputError(f"{path}: cannot read it ({error.strerror}). Check the path.") from None
    if not lines:
        raise InputError(f"{path} is empty. Give a line of numbers for each viewer.")
    rows = []
    for number, line in enumerate(lines, start=1):
        try:
            rows.append(np.array(line.split() or [""], dtype=np.int64))
        except (ValueError, OverflowError):
            raise InputError(
                f"{path}, line {number}: this is not whole numbers separated by spaces. Mend it."
            ) from None
    return np.concatenate(rows), Lists(np.cumsum([0, *map(len, rows)]))
