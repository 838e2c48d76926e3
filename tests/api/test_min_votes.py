import hotrank
from tests.logs import events


def test_an_item_with_exactly_the_fewest_votes_allowed_is_ranked():
    counts = events(("few", 2, 0), ("enough", 2, 1), ("many", 4, 0), columns="item ups downs")
    assert hotrank.rank(counts, "net", min_votes=3).items == ["many", "enough"]
