"""A dating site with the size and file formats of the Jiayuan contest (2011)."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
import polars as pl

from hotrank.arrays import Floats, Ints
from hotrank.contest.jiayuan import FILES
from hotrank.files import FilePath, replacing
from hotrank.progress import track
from hotrank.simulate.draws import apportion, check_scale, seeded
from hotrank.simulate.members import Members, enrol
from hotrank.simulate.showings import Recommender, react

PAIRS_PER_BLOCK = 400_000  # what is in memory at once
SHORTEST_LIST = 5
LONGEST_LIST = 5_000


@dataclass(frozen=True)
class Sizes:
    """How big the contest is. The defaults are the published counts, but for `pairs`."""

    viewers: int = 15_000
    candidates: int = 55_871
    in_both_roles: int = 10_950
    showings: int = 8_366_058
    clicks: int = 184_291
    messages: int = 48_663
    pairs: int = 6_100_000
    test_viewers: int = 10_433
    test_pairs: int = 3_311_076

    def scaled(self, scale: float) -> "Sizes":
        return Sizes(*(round(size * scale) for size in astuple(self)))


@dataclass(frozen=True)
class Site:
    """The members, and which of them play each role."""

    members: Members
    candidates: Ints
    viewers: Ints
    test_viewers: Ints


def contest(folder: FilePath, *, scale: float = 1.0, seed: int = 0) -> list[Path]:
    """Write a simulated train.txt, test.txt, profile_m.txt and profile_f.txt; return their paths.

    At `scale` 1 the counts of rows, actions, viewers and candidates are the published ones. Other
    scales multiply them all, except that a small site runs out of new candidates to show: it
    repeats more in train.txt, and its test.txt is shorter. The test's viewers are new.

    A viewer clicks with log-odds that add their keenness, the candidate's appeal (partly visible
    in the profile), private taste, and a small penalty for each unmet wish on either side.
    """
    check_scale(scale, 0.001, 50)
    rng = seeded(seed)
    sizes = Sizes().scaled(scale)
    site = _populate(rng, sizes)
    recommender = Recommender(rng, site.members, site.candidates)
    paths = [Path(folder, name) for name in FILES]
    # No file is replaced until all are written, as files from two runs would not fit together.
    with ExitStack() as stack:
        train, test, men, women = (stack.enter_context(replacing(path)) for path in paths)
        _write_blocks(train, _train_blocks(rng, site, recommender, sizes))
        _write_blocks(test, _test_blocks(site, recommender, sizes))
        profiles = site.members.table()
        profiles.filter(sex="m").write_csv(men, separator="\t")
        profiles.filter(sex="f").write_csv(women, separator="\t")
    return paths


def _populate(rng: np.random.Generator, sizes: Sizes) -> Site:
    """Line the members up at random, sexes alternating, and give each role a stretch of the line.

    Viewers overlap the start of the candidates' stretch, and test viewers its end.
    """
    only_viewing = sizes.viewers - sizes.in_both_roles
    only_testing = sizes.test_viewers * only_viewing // sizes.viewers
    line = rng.permutation(only_viewing + sizes.candidates + only_testing)
    return Site(
        members=enrol(rng, male=np.argsort(line) % 2 == 0),
        candidates=line[only_viewing : only_viewing + sizes.candidates],
        viewers=np.sort(line[: sizes.viewers]),
        test_viewers=np.sort(line[-sizes.test_viewers :]),
    )


def _train_blocks(
    rng: np.random.Generator, site: Site, recommender: Recommender, sizes: Sizes
) -> Iterator[pl.DataFrame]:
    lengths = _list_lengths(site.members.activity[site.viewers], sizes.pairs, recommender)
    blocks = _blocks(lengths)
    pairs_in = np.array([lengths[block].sum() for block in blocks])
    totals = (sizes.showings, sizes.clicks, sizes.messages)
    quotas = np.transpose([apportion(total, pairs_in) for total in totals])
    tracked = track(blocks, "Simulating train.txt")
    for block, (showings, clicks, messages) in zip(tracked, quotas, strict=True):
        last = block is blocks[-1]
        pairs = recommender.show(site.viewers[block], lengths[block], showings, last=last)
        yield react(rng, site.members, pairs, clicks, messages)


def _test_blocks(site: Site, recommender: Recommender, sizes: Sizes) -> Iterator[pl.DataFrame]:
    viewers, uid = site.test_viewers, site.members.profiles["uid"]
    lengths = _list_lengths(site.members.activity[viewers], sizes.test_pairs, recommender)
    for block in track(_blocks(lengths), "Simulating test.txt"):
        showings = lengths[block].sum() * sizes.showings // sizes.pairs
        pairs = recommender.show(viewers[block], lengths[block], showings, last=False)
        ids = {"USER_ID_A": uid[pairs.viewer], "USER_ID_B": uid[pairs.candidate]}
        yield pl.DataFrame({**ids, "REC_TIMES": pairs.times}).sort(*ids)


def _list_lengths(activity: Floats, pairs: int, recommender: Recommender) -> Ints:
    """Share `pairs` out by activity. What a viewer has no candidates left for goes to the rest."""
    longest = min(LONGEST_LIST, recommender.smaller_pool)
    lengths = np.full(len(activity), SHORTEST_LIST)
    # Even on a small site, viewers see on average no more than half of the other sex.
    pairs = min(pairs, len(activity) * longest // 2)
    while missing := pairs - int(lengths.sum()):
        lengths = np.minimum(lengths + apportion(missing, activity * (lengths < longest)), longest)
    return lengths


def _blocks(lengths: Ints) -> list[Ints]:
    """The viewers' indices, in runs that are small enough to simulate at once."""
    return np.array_split(np.arange(len(lengths)), 1 + int(lengths.sum()) // PAIRS_PER_BLOCK)


def _write_blocks(path: Path, blocks: Iterator[pl.DataFrame]) -> None:
    with path.open("wb") as file:
        for number, block in enumerate(blocks):
            block.write_csv(file, separator=" ", include_header=number == 0)
