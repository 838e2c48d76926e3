"""A backtest's top ten breaks ties as `rank` does."""

import pytest

import hotrank
from tests.logs import DAY, HOUR, START, events

# A post a day, with ids from oldest to newest. Each gets a vote at once and another the next day.
LOG = events(
    *[(f"p{day:02}", START + (day + lag) * DAY + HOUR) for day in range(40) for lag in (0, 1)],
    columns="item time",
)


def measures(method):
    found = hotrank.backtest(LOG, method, start=START + 20 * DAY, every="1d", horizon="1d")
    return found.to_dict()["results"][0]


def test_ties_go_to_the_newer_under_a_hot_method():
    """No vote falls in the minute before a cut, so all tie: the ten are 23h to 9d 23h old."""
    tied = measures("delicious:window=1m")
    assert tied["median_age_hours"] == 23 + 4.5 * 24
    assert tied["turnover"] == pytest.approx(0.1)


def test_ties_go_by_id_under_any_other_method():
    """Every vote approves, so all tie, and the first ten posts stay on top."""
    assert measures("average")["turnover"] == 0
