"""Small logs for tests: built by hand, or drawn by Hypothesis."""

import polars as pl
from hypothesis import strategies as st

HOUR = 3600
DAY = 24 * HOUR
START = 1_600_000_000 // DAY * DAY


def events(*rows, columns="viewer item action time"):
    return pl.DataFrame(list(rows), schema=columns.split(), orient="row")


def scores(ranking):
    return {row["item"]: row["score"] for row in ranking}


def vote_rows(min_size=1, hours=100):
    """Rows of (viewer, item, action, time), dense enough for votes to be changed and withdrawn."""
    row = st.tuples(
        st.sampled_from("uvwxyz"),
        st.sampled_from("abcde"),
        st.sampled_from(["up", "up", "up", "down", "comment", "unvote"]),
        st.integers(0, hours).map(lambda hour: START + hour * HOUR),
    )
    return st.lists(row, min_size=min_size, max_size=60).map(lambda rows: [FIRST_VOTE, *rows])


FIRST_VOTE = ("first", "a", "up", START)


def standing(rows, now):
    """An oracle for which votes stand: (item, +1 or -1, time) for each. Comments are none."""
    votes = {}
    for viewer, item, action, time in sorted(rows, key=lambda row: row[3]):
        if time <= now and action != "comment":
            votes[viewer, item] = (item, {"up": 1, "down": -1, "unvote": 0}[action], time)
    return [vote for vote in votes.values() if vote[1]]
