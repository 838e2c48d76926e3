"""The workflow of the 2011 Jiayuan dating contest, on its own file formats.

A labels or ranks file has a line per viewer and a number per candidate, both in ascending id.
"""

import os
from pathlib import Path
from typing import Literal, TypeAlias, Unpack

import numpy as np
import polars as pl

from hotrank import catalog
from hotrank.api import inputs
from hotrank.api.inputs import Data, fit_if_needed
from hotrank.arrays import Ints
from hotrank.contest import jiayuan
from hotrank.errors import InputError, Option
from hotrank.evaluate.showings import showings
from hotrank.evaluate.splits import FOLDS, assign_folds, row_folds
from hotrank.files import FilePath, replacing
from hotrank.log.events import Events, Pairs
from hotrank.log.log import Catalog, Log
from hotrank.log.meaning import MAX_GRADE
from hotrank.metrics.lists import Lists
from hotrank.metrics.ndcg import NdcgScorer
from hotrank.options import ReadOptions, Source
from hotrank.reading.reader import read
from hotrank.tally.tallies import Tallies

HeldOut: TypeAlias = Literal["viewers", "rows"]


def split(
    train: Data, fold: int, folder: FilePath, *, by: HeldOut = "viewers", seed: int = 0
) -> list[Path]:
    """Hold out one fold of five, and write train.txt, test.txt and the test's labels.txt."""
    inputs.choice(by, HeldOut, "by")
    if not 0 <= fold <= FOLDS:
        raise InputError(f"{Option('fold')}: {fold} is not a fold. Give 1 to {FOLDS}.")
    paths = [Path(folder) / name for name in ("train.txt", "test.txt", "labels.txt")]
    if isinstance(train, str | os.PathLike) and Path(train).resolve() in map(Path.resolve, paths):
        raise InputError(f"The split would overwrite {train}. Give another {Option('folder')}.")
    log = read(train)
    events, viewers = log.events, _viewers(log)
    if by == "rows":
        folds = row_folds(len(events), seed)
    else:
        folds = assign_folds(log.viewers.ids, seed)[viewers]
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
    if not (reading.get("items") or reading.get("viewers")) and (found := _profiles_beside(train)):
        reading["items"] = found
    named = catalog.method(method) if method else None
    log = inputs.read_for(train, named, reading, candidates)
    pairs, tallies = log.candidates, Tallies(log, log.newest)
    if pairs is None:
        raise InputError("Give the candidates to rank: a table of viewers and items.")
    scores = fit_if_needed(inputs.chosen(named, log)[0], tallies).ranked(tallies, pairs)
    lists = Lists.of_runs(pairs.viewer)
    places = np.empty(len(pairs), np.int64)
    places[scores.top(lists=lists)] = lists.places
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
    scorer = NdcgScorer.of_grades(lists, grades, (10, 20))
    at_10, at_20 = np.nan_to_num(scorer(-places.astype(float)), nan=1.0).mean(axis=0).tolist()
    return {"ndcg@10": at_10, "ndcg@20": at_20}


def _profiles_beside(train: Data) -> list[Path]:
    """The profile files in the folder of `train`."""
    if not isinstance(train, str | os.PathLike):
        return []
    return [path for name in jiayuan.PROFILE_FILES if (path := Path(train).parent / name).is_file()]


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
    keys = members.ids if numbers.has_nulls() else numbers
    return keys.rank("ordinal").cast(pl.Int64).to_numpy()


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
