from datetime import UTC, date, datetime, timedelta, timezone

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hotrank
from hotrank.errors import InputError
from hotrank.reading.cells.times import parse_instant
from hotrank.reading.reader import read

MOMENT = datetime(2024, 1, 31, 21, 30, tzinfo=UTC).timestamp()
MIDNIGHT = datetime(2024, 1, 31, tzinfo=UTC).timestamp()


def times(*cells, **options):
    frame = pl.DataFrame({"item": ["a"] * len(cells), "time": cells})
    return read(frame, **options).events.time.tolist()


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31T21:30:00Z", "2024-01-31 21:30", "2024-01-31T21:30:00.000",
        "2024-01-31 22:30:00+01", "2024-02-01T03:00:00+05:30", "2024-01-31 16:30:00 -0500",
        "2024-01-31 21:30:00 UTC", "2024/1/31 21:30", "31/01/2024 21:30", "1/31/24 9:30 PM",
        "31.01.2024, 21:30:00", "Jan 31, 2024 at 9:30 p.m.", "31st January 2024 21:30",
        "Wed, 31 Jan 2024 21:30:00 GMT", "Wed Jan 31 21:30:00 +0000 2024", "31-Jan-24 21:30",
        "31/Jan/2024:21:30:00 +0000", "2024年1月31日 21:30", "2024/1/31 下午9:30",
        "20240131T213000Z", "20240131213000", "1706736600", "1706736600000", "1706736600.0",
        "1,706,736,600", 1706736600, 1706736600_000_000, 1706736600_000_000_000,
        datetime(2024, 1, 31, 21, 30),
        datetime(2024, 1, 31, 22, 30, tzinfo=timezone(timedelta(hours=1))),
    ],
)  # fmt: skip
def test_spellings_of_one_moment(cell):
    assert times(cell) == [MOMENT]
    assert parse_instant(cell, "--now") == MOMENT


@pytest.mark.parametrize(
    "cell", ["2024-01-31", "20240131", 20240131, "45322", "1/31/2024 12:00 AM", date(2024, 1, 31)]
)
def test_spellings_of_one_day(cell):
    assert times(cell) == [MIDNIGHT]


@given(
    st.lists(st.datetimes(datetime(1971, 1, 1), datetime(2060, 1, 1)), min_size=1, max_size=4),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S", "%d/%m/%Y %H:%M:%S", "%b %d %Y %I:%M:%S %p"]),
)
def test_times_agree_with_the_standard_library(moments, form):
    expected = [each.replace(microsecond=0, tzinfo=UTC).timestamp() for each in moments]
    assert times(*(each.strftime(form) for each in moments), date_order="dmy") == expected


@pytest.mark.parametrize(
    "cell",
    ["soon", "2024-02-30", "2024-01-31 25:00", "2024-01-31 09:00 EST", "1e300", "12:30", "1.2.3.4"],
)
def test_a_bad_time_names_its_cell(refusal, cell):
    message = refusal(f"item,time\na,2024-01-01\nb,{cell}\n")
    assert f"votes.csv, line 3, column 'time': '{cell}' is not a time" in message
    with pytest.raises(InputError, match=r"^--now: "):
        parse_instant(cell, "--now")


def test_an_ambiguous_date_needs_an_order(refusal):
    assert "line 2, column 'time': '01/02/2024'" in refusal("item,time\na,01/02/2024\n")
    assert "date_order=" in refusal("item,time\na,01/02/2024\n")
    assert times("01/02/2024", date_order="dmy") == times("2024-02-01")
    assert times("01/02/2024", date_order="mdy") == times("2024-01-02")


def test_the_last_row_can_settle_the_order(load, tiny_blocks):
    log = load("item,time\n" + "a,01/02/2024\n" * 50 + "a,01/31/2024\n")
    assert log.events.time[0] == parse_instant("2024-01-02", "")
    assert "month first" in log.notes[0]


def test_two_orders_in_one_column_are_refused(refusal):
    assert "line 3" in refusal("item,time\na,31/01/2024\na,01/31/2024\n")


def test_a_small_instant_is_seconds():
    assert parse_instant(45322, "--now") == 45322
    assert times(0, 45322) == [0, 45322]


def test_a_blank_time_leaves_the_other_times_alone(load, rows):
    log = load("viewer,item,action,time\nann,a,up,200\nbob,a,up,\nann,a,down,100\n")
    assert hotrank.rank(log, "net")[0]["score"] == 2
    assert hotrank.rank(log, "net", now=150)[0]["score"] == 0
    assert "line 3" in log.notes[0]


def test_an_hour_needs_no_minutes(load):
    assert load("item,time\na,1970-01-02 03\n").events.time.tolist() == [27 * 3600]
