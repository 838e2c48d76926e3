"""The members of a simulated dating site: their profiles, hidden traits and wishes.

The contest's codes are not published, so these are the simulator's own. A wish of 0 is no wish.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from hotrank.arrays import Floats, Ints, Mask
from hotrank.clock import DAY
from hotrank.contest.jiayuan import PROFILE_COLUMNS
from hotrank.simulate.draws import pick

YEAR = 2011
EXPORTED = 1_300_000_000  # 13 March 2011, when the profiles were taken
REGIONS = 30
DISTRICTS = 12

# The spread of each hidden trait, on a log scale, fitted to the published table of scores.
CHARM_SPREAD = 0.92
KEENNESS_SPREAD = 1.35
BOLDNESS_SPREAD = 2.0
ACTIVITY_SPREAD = 1.45
EXPOSURE_SPREAD = 1.0
EXPOSURE_PER_APPEAL = 0.1


@dataclass(frozen=True)
class Members:
    """One entry per member, in order of id. Only `profiles` and `male` are written out."""

    male: Mask
    profiles: dict[str, Ints]
    appeal: Floats  # log-odds added to being clicked
    keenness: Floats  # log-odds added to clicking
    boldness: Floats  # log-odds added to writing, after a click
    activity: Floats  # how much they browse
    exposure: Floats  # how often the site shows them

    def table(self) -> pl.DataFrame:
        """The profiles as the contest lays them out."""
        sex = pl.when(pl.Series(self.male)).then(pl.lit("m")).otherwise(pl.lit("f"))
        return pl.DataFrame(self.profiles).with_columns(sex=sex).select(PROFILE_COLUMNS)

    def unmet_wishes(self, wisher: Ints, other: Ints) -> Floats:
        """How many of each wisher's seven wishes the other member fails."""

        def wish(name: str) -> Ints:
            return self.profiles[f"match_{name}"][wisher]

        def fact(name: str) -> Ints:
            return self.profiles[name][other]

        def differs(name: str) -> Mask:
            wished = wish(name)
            return np.asarray((wished != 0) & (wished != fact(name)))

        age, height = YEAR - fact("birth_year"), fact("height")
        above = (wish("edu_more_than") == 1) & (fact("education") > wish("education"))
        failures = [
            (age < wish("min_age")) | (age > wish("max_age")),
            (height < wish("min_height")) | (height > wish("max_height")),
            differs("education") & ~above,
            differs("work_location") | differs("work_sublocation"),
            differs("marriage"),
            differs("avatar"),
            fact("level") < wish("certified"),
        ]
        return np.asarray(np.sum(failures, axis=0, dtype=np.int8), dtype=np.float64)


def enrol(rng: np.random.Generator, male: Mask) -> Members:
    """Invent members of the given sexes."""
    count = len(male)
    facts = _facts(rng, male) | _history(rng, count)
    profiles = facts | _wishes(rng, male, facts)
    active = facts["last_login"] > EXPORTED - 90 * DAY
    appeal = rng.normal(0, CHARM_SPREAD, count) + _visible_appeal(male, facts) + 0.1 * active
    # The site favours members who are around and have a picture, and barely knows their appeal.
    favour = 0.5 * active + 0.4 * facts["avatar"] + EXPOSURE_PER_APPEAL * appeal
    return Members(
        male=male,
        profiles={name: column.astype(np.int32) for name, column in profiles.items()},
        appeal=appeal,
        keenness=rng.normal(0.4 * male, KEENNESS_SPREAD),
        boldness=rng.normal(0.3 * male, BOLDNESS_SPREAD),
        activity=rng.lognormal(0.2 * np.log(facts["login_count"]), ACTIVITY_SPREAD),
        exposure=rng.lognormal(favour, EXPOSURE_SPREAD),
    )


def _visible_appeal(male: Mask, facts: dict[str, Ints]) -> Floats:
    """The modest part of appeal that a profile gives away, in log-odds."""
    age = YEAR - facts["birth_year"]
    of_men = 0.02 * (facts["height"] - 173) + 0.08 * (facts["income"] - 3)
    of_women = -0.02 * (age - 27)
    of_all = 0.35 * facts["avatar"] + 0.1 * (facts["status"] == 1) + 0.04 * facts["education"]
    return np.asarray(of_all + np.where(male, of_men, of_women), dtype=np.float64)


def _facts(rng: np.random.Generator, male: Mask) -> dict[str, Ints]:
    """Who the members are."""
    count = len(male)

    def code(*shares: float) -> Ints:
        return pick(rng, list(shares), count)

    age = np.minimum(19 + 2 * male + rng.gamma(3, 2.8, count), 70).astype(np.int64)
    education = 1 + code(8, 12, 28, 40, 10, 2)
    income = np.rint(rng.normal(1 + 0.4 * education + 0.5 * male, 1)).clip(1, 7).astype(np.int64)
    region = 1 + pick(rng, 1 / np.arange(1.0, REGIONS + 1), count)
    was_married = rng.random(count) < (age - 24) / 30
    return {
        "birth_year": YEAR - age,
        "birthday": 100 * rng.integers(1, 13, count) + rng.integers(1, 29, count),
        "work_location": region,
        "work_sublocation": 100 * region + rng.integers(1, DISTRICTS + 1, count),
        "education": education,
        "house": rng.binomial(1, income / 9),
        "auto": rng.binomial(1, income / 16),
        "marriage": 1 + was_married * (1 + code(92, 8)),
        "children": was_married * code(45, 55),
        "industry": rng.integers(1, 21, count),
        "nation": 1 + code(93, 3, 2, 1, 1),
        "height": np.rint(rng.normal(162 + 11 * male, 5)).astype(np.int64),
        "income": income,
        "belief": code(80, 10, 5, 3, 2),
        "status": 1 + code(85, 10, 5),
        "ms_mobile": code(45, 55),
        "privacy": code(80, 15, 5),
        "level": code(45, 25, 15, 10, 5),
        "avatar": code(30, 70),
    }


def _history(rng: np.random.Generator, count: int) -> dict[str, Ints]:
    """When the members joined, and how they have used the site."""
    tenure = DAY * (1 + np.minimum(rng.exponential(400, count), 2500))
    absence = tenure * rng.beta(0.3, 1.5, count)
    logins = rng.lognormal(0.6 * np.log1p((tenure - absence) / DAY), 1)
    return {
        "uid": np.cumsum(rng.integers(1, 20, count)),
        "register_time": EXPORTED - tenure.astype(np.int64),
        "last_login": EXPORTED - absence.astype(np.int64),
        "login_count": 1 + logins.astype(np.int64),
    }


def _wishes(rng: np.random.Generator, male: Mask, facts: dict[str, Ints]) -> dict[str, Ints]:
    """What the members ask of a partner: mostly someone like themselves."""
    count = len(male)

    def stated(share: float) -> Ints:
        return rng.binomial(1, share, count)

    ideal_age = YEAR - facts["birth_year"] + np.where(male, -3, 3)
    ideal_height = facts["height"] + np.where(male, -10, 12)
    local, schooled = stated(0.6), stated(0.45)
    return {
        "match_min_age": np.maximum(18, ideal_age - rng.integers(2, 8, count)),
        "match_max_age": ideal_age + rng.integers(2, 8, count),
        "match_min_height": ideal_height - rng.integers(3, 12, count),
        "match_max_height": ideal_height + rng.integers(5, 20, count),
        "match_certified": stated(0.15),
        "match_marriage": stated(0.55) * facts["marriage"],
        "match_education": schooled * np.maximum(1, facts["education"] - male),
        "match_edu_more_than": schooled * stated(0.85),
        "match_avatar": stated(0.4),
        "match_work_location": local * facts["work_location"],
        "match_work_sublocation": local * stated(0.15) * facts["work_sublocation"],
    }
