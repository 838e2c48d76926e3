import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import hotrank
from hotrank.cli import cli
from hotrank.errors import InputError
from hotrank.gaming.votes import VoteIndex, log_tail
from tests.logs import DAY, HOUR, START, events

DAYS, POSTS, ROWS, MEMBERS = 240, 480, 8000, 900
END = START + DAYS * DAY
# Posts from about 200 days before the end.
OLD = ["p80", "p81", "p82", "p83", "p84", "p85"]
RING = [f"ring{n}" for n in range(8)]


@pytest.fixture(scope="module")
def site():
    """Two posts a day, which fade within days. Members keep joining, and some are keen."""
    random = np.random.default_rng(0)
    reach, keenness = random.lognormal(0, 0.8, POSTS), random.lognormal(0, 1.2, MEMBERS)
    post = random.choice(POSTS, ROWS, p=reach / reach.sum())
    hours = post * 12 + 10 * random.pareto(1.3, ROWS)
    joined = (0.4 + 0.6 * np.minimum(hours / 24 / DAYS, 1)) * MEMBERS
    member = keenness.cumsum().searchsorted(
        random.random(ROWS) * keenness.cumsum()[joined.astype(int) - 1]
    )
    return pl.DataFrame(
        {
            "viewer": [f"m{n}" for n in member],
            "item": [f"p{n}" for n in post],
            "action": random.choice(["up", "down"], ROWS, p=[0.85, 0.15]),
            "time": START + (hours * HOUR).astype(int),
        }
    ).filter(pl.col("time") < END)


@pytest.fixture(scope="module")
def posts():
    rows = [(f"p{n}", START + n * 12 * HOUR, f"a{n % 60}", f"Post {n}") for n in range(POSTS)]
    return events(*rows, columns="item created author title")


@pytest.fixture
def random():
    return np.random.default_rng(1)


def cast(random, viewers, items, within, *, end=END, share=1.0, action="up"):
    rows = [
        (viewer, item, action, int(end - random.uniform(0, within)))
        for viewer in viewers
        for item in items
        if random.random() < share
    ]
    return events(*rows)


def cover(random, site, viewers, each):
    """Ordinary votes, copied from the site's."""
    rows = site.sample(len(viewers) * each, seed=int(random.integers(99)))
    return rows.with_columns(viewer=pl.Series(viewers * each))


def suspects(*parts, **options):
    return {row["viewer"] for row in hotrank.audit(pl.concat(parts), **options)}


def by_day(log):
    return log.with_columns(pl.col("time") // DAY * DAY)


def untimed(log):
    return log.drop("time")


def test_an_honest_site_has_no_suspects(site, posts):
    result = hotrank.audit(site, items=posts)
    assert (len(result), result.unchecked) == (0, ())
    assert repr(result).startswith("No suspects among")


def test_eight_new_accounts_on_an_old_post(site, posts, random):
    log = pl.concat([site, cast(random, RING, OLD[:1], HOUR)])
    result = hotrank.audit(log, "cooling", items=posts)
    (ring,) = result.rings
    assert (ring.viewers, ring.weight) == (tuple(RING), 1 / 8)
    assert ring.evidence[0].startswith("8 new accounts voted for 'Post 80' within")
    assert "199 days old" in ring.evidence[0]
    assert "days after the item's first vote" in hotrank.audit(log).rings[0].evidence[0]
    ranks = [
        hotrank.rank(log, "cooling", items=posts, trust=trust).items.index("p80") + 1
        for trust in (None, result)
    ]
    assert ring.moves == (("p80", "Post 80", *ranks),)
    assert ranks[0] < ranks[1]
    assert not suspects(log, items=posts, now=END - DAY)
    assert suspects(by_day(log), items=posts) == set(RING)


@pytest.mark.parametrize(
    ("form", "action"), [(pl.DataFrame.clone, "down"), (by_day, "up"), (untimed, "up")]
)
def test_disguised_lockstep(site, random, form, action):
    ring = cast(random, RING, OLD, 2 * DAY, action=action), cover(random, site, RING, 15)
    result = hotrank.audit(form(pl.concat([site, *ring])))
    assert [each.viewers for each in result.rings] == [tuple(RING)]
    way = "for" if action == "up" else "against"
    assert f"8 accounts voted {way} the same 6 items" in result[0]["reason"]
    assert "48 of a possible 48 votes" in result[0]["reason"]
    assert len(result.unchecked) == 1 + (form in (by_day, untimed))


def test_aged_but_little_used_accounts_on_an_old_post(site, random):
    names = [f"ring{n}" for n in range(20)]
    parts = cast(random, names, OLD[:1], HOUR), cover(random, site, names, 4)
    assert suspects(site, *parts) == set(names)


def test_colleagues_who_open_the_same_new_links_are_no_ring(site, random):
    team, parts = [f"colleague{n}" for n in range(14)], []
    for n in range(5):
        link, end = [f"link{n}"], END - 20 * n * DAY
        others = site["viewer"].unique().sort().sample(6, seed=n)
        parts += [cast(random, team, link, HOUR, end=end, share=0.55)]
        parts += [cast(random, others, link, HOUR, end=end)]
    assert not suspects(site, *parts, cover(random, site, team, 8))


@pytest.mark.parametrize("strays", [0, 1])
def test_a_stray_early_vote_does_not_make_a_new_link_old(site, random, strays):
    team, parts = [f"colleague{n}" for n in range(14)], []
    for n in range(5):
        link, end = [f"link{n}"], END - (20 * n + 5) * DAY
        others = site["viewer"].unique().sort().sample(6, seed=n)
        parts += [cast(random, team, link, HOUR, end=end, share=0.55)]
        parts += [cast(random, others, link, DAY, end=end + 2 * DAY)]
        parts += [cast(random, [f"stray{n}"] * strays, link, DAY, end=end - 90 * DAY)]
    assert not suspects(site, *parts, cover(random, site, team, 8))


def test_two_rings_stay_apart_and_take_in_those_who_skip(site, random):
    others = [f"other{n}" for n in range(20)]
    loose = cast(random, others, OLD[:3], HOUR, share=0.7)
    parts = cast(random, RING, OLD[2:], HOUR, end=END - 30 * DAY), loose
    result = hotrank.audit(pl.concat([site, *parts, cover(random, site, RING + others, 10)]))
    assert {frozenset(ring.viewers) for ring in result.rings} == {
        frozenset(RING),
        frozenset(loose["viewer"]),
    }
    assert [len(ring.viewers) * ring.weight for ring in result.rings] == pytest.approx([1, 1])


@pytest.mark.parametrize(("item", "newcomers"), [("p80", 0), ("p80", 250), ("p478", 60)])
def test_a_viral_post_is_no_ring(site, posts, random, item, newcomers):
    crowd = [
        *site["viewer"].unique().sort().sample(60, seed=0),
        *map("new{}".format, range(newcomers)),
    ]
    assert not suspects(site, cast(random, crowd, [item], 6 * HOUR), items=posts)


@pytest.mark.parametrize("day", [0, 150])
@pytest.mark.parametrize("featured", [4, 15])
def test_a_launch_is_no_ring(site, random, day, featured):
    crowd, end = [f"new{n}" for n in range(200)], START + day * DAY
    parts = [
        cast(random, crowd, [f"launch{n}"], DAY, end=end, share=0.7 / (n + 1) ** 0.7)
        for n in range(featured)
    ]
    assert not suspects(site, *parts)


@pytest.mark.parametrize(
    ("form", "fans", "size", "share"),
    [(untimed, 15, 40, 0.3), (pl.DataFrame.clone, 60, 20, 0.6), (untimed, 25, 12, 0.5)],
)
def test_fans_of_a_genre_are_no_ring(site, random, form, fans, size, share):
    names = [f"fan{n}" for n in range(fans)]
    genre = cast(random, names, [f"p{3 * n}" for n in range(size)], 150 * DAY, share=share)
    assert not suspects(form(pl.concat([site, genre, cover(random, site, names, 3)])))


def test_heavy_users_are_no_ring(site, random):
    heavy = [
        cast(random, RING, [f"p{n}"], 12 * HOUR, end=START + (n + 1) * 12 * HOUR, share=0.8)
        for n in range(POSTS)
    ]
    assert not suspects(site, *filter(len, heavy))


def test_those_shown_the_same_items_are_no_ring(real_data):
    log = real_data / "speed-dating" / "log.csv"
    assert not len(hotrank.audit(log, actions="met=0,yes=1,match=2"))


def devoted(random, viewers, each):
    """Votes for a7's posts, as they come out."""
    numbers = [(v, n) for v in viewers for n in random.choice(range(7, POSTS, 60), each, False)]
    return events(*((v, f"p{n}", "up", START + int(n + 1) * 12 * HOUR) for v, n in numbers))


@pytest.mark.parametrize(
    ("viewers", "each", "weight", "header"),
    [(RING, 4, 1 / 8, "seller_id"), (RING[:1], 8, 0.5, "scribe")],
)
def test_voters_who_back_one_author(site, posts, random, viewers, each, weight, header):
    log = pl.concat([site, devoted(random, viewers, each)])
    named = header if header == "scribe" else None
    result = hotrank.audit(log, items=posts.rename({"author": header}), author=named)
    assert [(row["viewer"], row["weight"]) for row in result] == [(v, weight) for v in viewers]
    assert "approvals to one author, 'a7'" in result[0]["reason"]


def test_loyalty_is_no_sign_where_it_is_usual(posts, random):
    rows = [
        (f"m{n}", f"p{n % 60 + 60 * k}", "up", START + int(random.integers(DAYS * DAY)))
        for n in range(600)
        for k in random.choice(8, random.integers(1, 5), False)
    ]
    assert not suspects(events(*rows), items=posts)


def test_a_dump_that_names_its_voters(site, random, tmp_path):
    """The ring backs the author of some answers, and moves their questions."""
    number, date = (
        pl.col("item").str.slice(1).cast(int),
        pl.from_epoch("time").dt.strftime("%FT%T.000"),
    )
    votes = pl.concat([site, devoted(random, RING, 4)])
    kind = pl.col("action").replace({"up": "2", "down": "3"})
    votes.select(PostId=number, VoteTypeId=kind, UserId="viewer", CreationDate=date).write_csv(
        tmp_path / "Votes.csv"
    )
    n = pl.col("Id")
    pl.select(Id=pl.int_range(POSTS)).with_columns(time=START + n * 12 * HOUR).select(
        n,
        PostTypeId=n % 2 + 1,
        ParentId=pl.when(n % 2 == 1).then(n - 1),
        OwnerUserId=n % 60,
        CreationDate=date,
    ).write_csv(tmp_path / "Posts.csv")
    (ring,) = hotrank.audit(tmp_path, hotrank.Formula.parse("answer_score")).rings
    assert ring.viewers == tuple(RING)
    assert {int(move.item) % 60 for move in ring.moves} == {6}


def test_the_command_writes_what_trust_reads(site, random, tmp_path):
    names = ["=cmd", "007", "-x", "@y", "+1", "NA", "é", "a,b"]
    log, trust = str(tmp_path / "log.csv"), str(tmp_path / "trust.csv")
    pl.concat([site, cast(random, names, ["p80"], HOUR, action="click")]).write_csv(log)

    def run(*words):
        return CliRunner().invoke(cli, words, catch_exceptions=False)

    rows = json.loads(run("audit", log, "--format", "json").stdout)
    assert [list(row) for row in rows] == [["viewer", "weight", "ring", "reason"]] * 8
    assert "8 suspects in 1 ring" in run("audit", log, "-o", trust).stderr
    top = run("rank", log, "--formula", "click", "--trust", trust, "--format", "json")
    assert json.loads(top.stdout)[0] == {"rank": 1, "item": "p80", "score": 1.0}


@pytest.mark.parametrize("rows", [1, 2, 7])
@pytest.mark.parametrize("action", ["up", "view", "down"])
def test_tiny_logs(rows, action):
    log = events(*((f"v{n}", "x", action, START + n) for n in range(rows)))
    for each in (log, untimed(log)):
        assert not suspects(each.with_columns(author=pl.lit("ann")))
    assert not suspects(log, now=START - 1)


@pytest.mark.parametrize("table", ["item,ups,downs\nx,5,2", "item,action\nx,up"])
def test_a_log_with_no_voters_is_refused(write, table):
    with pytest.raises(InputError, match="does not say who voted"):
        hotrank.audit(write("log.csv", table))


def test_an_index_counts_as_a_scan_does(random):
    owner = random.integers(0, 9, 300)
    owners, start = random.integers(0, 10, 50), random.integers(0, 150, 50)
    found, which = VoteIndex(owner, 10).between(owners, start, start + 99)
    for place, (each, begin) in enumerate(zip(owners, start, strict=True)):
        assert [*found[which == place]] == [n for n in range(begin, begin + 99) if owner[n] == each]


def test_the_tail_is_an_upper_bound():
    from scipy.stats import poisson

    observed, expected = np.meshgrid(np.arange(1, 30), np.geomspace(1e-3, 50, 20))
    excess = log_tail(observed, expected) - poisson.logsf(observed - 1, expected)
    assert 0 <= excess.min() <= excess.max() < 3
