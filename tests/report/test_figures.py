"""What a reader would conclude from the report's pictures, read back from its HTML."""

import re

import numpy as np
import polars as pl
import pytest

import hotrank
from tests.evaluate.test_verdicts import pairs
from tests.logs import DAY, HOUR, START, events


def page(result, log, folder):
    hotrank.write_report(result, log, folder / "report.html")
    return (folder / "report.html").read_text(encoding="utf-8")


def chart(html, title):
    """A chart's y labels from top to bottom as (depth, value), and the depths along each line."""
    (figure,) = (each for each in re.findall("<figure>.*?</figure>", html, re.S) if title in each)
    labels = re.findall(r'class="y" style="top: ([\d.]+)%">([^<]+)', figure)
    assert len(labels) > 1
    lines = re.findall(r'points="([^"]+)"><title>([^<]+)', figure)
    return (
        sorted((float(depth), float(text.replace(",", ""))) for depth, text in labels),
        {name: [float(point.split(",")[1]) for point in line.split()] for line, name in lines},
    )


def attention(html, method):
    """The bands that hold any of a method's top places."""
    stack = html.partition('class="shares"')[2].partition(f">{method}<")[2].partition('"name"')[0]
    shares = re.findall(r'title="([^:"]+): (\d+)%"', stack)
    return {band: int(share) for band, share in shares if share != "0"}


@pytest.fixture(scope="module")
def backtest(tmp_path_factory):
    """A backtest of a post a day, which gains votes for three days, and its report."""
    rows = [(f"p{day}", START + (day + lag) * DAY + HOUR) for day in range(40) for lag in range(3)]
    log = hotrank.read(events(*rows, columns="item time"))
    result = hotrank.backtest(log, ["hackernews", "net"], every="1d", horizon="1d")
    return result, page(result, log, tmp_path_factory.mktemp("report"))


@pytest.mark.parametrize("title", ["Quality over time", "Quality by length", "responds to"])
def test_higher_ndcg_is_higher_on_the_page(backtest, title):
    labels, _ = chart(backtest[1], title)
    assert (np.diff([value for _, value in labels]) < 0).all()


def test_a_line_read_against_its_axis_gives_the_methods_ndcg(backtest):
    result, html = backtest
    labels, lines = chart(html, "Quality by length")
    for method in ("hackernews", "net"):
        read = np.interp(lines[method], *zip(*labels, strict=True))
        assert read == pytest.approx(list(result[method].ndcg.values()), abs=1e-3)


def test_first_place_is_at_the_top_and_an_ageing_item_sinks(backtest):
    labels, lines = chart(backtest[1], "sinks with age")
    assert labels[0] == (0, 1)
    assert (np.diff([rank for _, rank in labels]) > 0).all()
    depths = lines["hackernews"]
    assert depths == sorted(depths)
    assert depths[0] < depths[-1]


def showings():
    """Item n is shown to 40 - n viewers, and only the last two of them click it."""
    rows = [
        (f"v{viewer}", f"i{item:02}", "click" if viewer >= 38 - item else "rec")
        for item in range(20)
        for viewer in range(40 - item)
    ]
    return events(*rows, columns="viewer item action")


def test_attention_is_told_by_age_where_items_have_dates(tmp_path):
    """The higher an item's number, the newer it is."""
    created = {"item": [f"i{n:02}" for n in range(20)], "created": START + DAY * np.arange(20)}
    log = hotrank.read(showings(), items=pl.DataFrame(created))
    html = page(hotrank.compare(log, ["newest", "votes"]), log, tmp_path)
    assert attention(html, "newest") == {"newest quarter": 100}
    assert attention(html, "votes") == {"oldest quarter": 100}


def test_attention_is_told_by_exposure_where_they_have_none(tmp_path):
    log = hotrank.read(showings())
    html = page(hotrank.compare(log, ["average", "votes"]), log, tmp_path)
    assert attention(html, "average") == {"least shown quarter": 100}
    assert attention(html, "votes") == {"most shown quarter": 100}


def test_each_bar_says_whether_its_method_is_clearly_behind(tmp_path):
    log = pairs(perfect=0, close=1, poor=20)
    result = hotrank.compare(log, ["column:poor", "column:perfect", "column:close"])
    html = page(result, log, tmp_path)
    labels = re.findall(r'class="value">.*?<small>([^<]+)', html, re.S)
    assert labels == ["leads", "within noise", "behind"]
