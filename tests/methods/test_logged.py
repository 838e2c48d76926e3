import hotrank
from tests.logs import events, scores


def test_logged_goes_by_mean_position_and_an_item_with_none_comes_last():
    rows = [("a", "click", None), ("b", "view", 2), ("b", "view", 4), ("c", "view", 1)]
    ranking = hotrank.rank(events(*rows, columns="item action position"), "logged")
    assert ranking.items == ["c", "b", "a"]
    assert scores(ranking)["a"] < scores(ranking)["b"] == -3
