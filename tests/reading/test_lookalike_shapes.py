"""Tables that could pass for another shape, and be ranked wrongly without a word."""

import pytest

import hotrank
from hotrank import InputError
from tests.logs import events, scores


@pytest.mark.parametrize("count", ["num_reviews", "Reviews Count", "number of ratings", "count"])
def test_a_count_beside_a_rating_makes_it_a_mean(write, count):
    log = hotrank.read(write("shop.csv", f"id,rating,{count}\nA,4.5,1200\nB,5,1\n"))
    assert (log.shape, log.events.count.tolist()) == ("means", [1200, 1])


@pytest.mark.parametrize("downs", ["num_downvotes", "thumbs down", "dislike_count", "votes_down"])
def test_downvotes_count_however_they_are_spelt(write, downs):
    path = write("posts.csv", f"id,upvotes,{downs},num_comments\nA,10,90,7\nB,5,0,0\n")
    assert scores(hotrank.rank(path, "net")) == {"B": 5, "A": -80}


@pytest.mark.parametrize(
    ("header", "columns"), [("points", None), ("votes", None), ("score", None), ("x", "net=x")]
)
def test_a_net_score_can_be_ranked(write, header, columns):
    path = write(
        "posts.csv", f"id,Post Title,{header},comments,created_at\nA,Hi,101,9,0\nB,Lo,-3,50,0\n"
    )
    ranking = hotrank.rank(path, "hackernews", columns=columns, now=7200)
    assert scores(ranking) == pytest.approx({"A": 100 / 4**1.8, "B": -3})
    assert "Hi" in repr(ranking)


def test_a_tables_own_key_is_not_taken_for_the_item(write):
    path = write("reviews.csv", "id,restaurant_id,user_id,rating\n1,a,u,5\n2,a,v,4\n3,b,u,1\n")
    assert hotrank.rank(path).items == ["a", "b"]
    assert len(hotrank.rank(path, columns="item=id")) == 3


def test_a_count_of_events_is_not_ignored(write):
    path = write("log.csv", "item,action,count\na,click,500\nb,click,1\nb,click,1\n")
    assert scores(hotrank.rank(path)) == {"a": 500, "b": 2}


def test_one_word_in_a_column_of_numbers_is_named(write):
    path = write("shop.csv", "id,ups,downs,price\nA,1,0,9.5\nB,2,0,call us\n")
    with pytest.raises(InputError, match="'B' has 'call us'"):
        hotrank.rank(path, "column:price")


def test_the_default_suits_wide_scales_and_mixed_logs():
    wide = [("loved", 98)] * 30 + [("lukewarm", 65)] * 400
    assert hotrank.rank(events(*wide, columns="item rating")).items == ["loved", "lukewarm"]
    mixed = [("z", "like", None)] * 20 + [("a", "dislike", None)] * 20 + [("m", None, 3)]
    assert hotrank.rank(events(*mixed, columns="item action rating")).items[0] == "z"
