import pytest

import hotrank
from tests.logs import HOUR, START, events


@pytest.mark.parametrize("now", [None, START + HOUR])
def test_an_item_seen_at_the_very_last_instant_is_not_recommended(now):
    log = events(
        ("bob", "a", "click", START),
        ("bob", "b", "click", START),
        ("ann", "a", "click", START + HOUR),
    )
    found = hotrank.recommend(log, "votes", now=now)
    assert [(row["viewer"], row["item"]) for row in found] == [("ann", "b")]
