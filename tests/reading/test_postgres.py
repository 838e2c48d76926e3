"""A PostgreSQL query as data."""

import polars as pl
import pytest

import hotrank
from hotrank.cli import main
from hotrank.reading.formats import postgres
from tests.postgres_server import free_port

VOTES = """
    SELECT * FROM (VALUES
        ('007', 1, 'up', timestamptz '2024-01-31 10:30:00.25+01'),
        ('7', 1, 'down', '2024-01-31 09:31:00Z'),
        (E'a,"b"\\nc', NULL, 'up', '2024-02-01 00:00:00+05:30')
    ) AS votes (post_id, user_id, action, created_at)
"""
SECRET = "hunter2"


def test_rows_are_read_as_a_frame_is(postgres_url):
    elsewhere = f"{postgres_url}?options=-cTimeZone%3DAsia/Tokyo%20-cDateStyle%3DGerman"
    log = hotrank.read(elsewhere, query=f"{VOTES}; -- all of them\n")
    assert log.items.ids.to_list() == ["007", "7", 'a,"b"\nc']
    assert log.events.time.tolist() == [1706693400.25, 1706693460, 1706725800]
    assert log.events.viewer.tolist() == [0, 0, -1]
    assert log.source == "the query"


def test_items_and_viewers_come_from_the_same_database(postgres_url):
    items = """
        SELECT '8' AS id, date '2024-01-01' AS created, 2.50 AS price, true AS pinned,
        '50%' AS title, 3000000000 AS big, NULL::int AS nothing
    """
    log = hotrank.read(
        postgres_url, query=VOTES, items_query=items, viewers_query="SELECT 1 AS id, 30 AS age"
    )
    code = log.items.code("8")
    assert log.created[code] == 1704067200
    assert log.items.attributes.row(code)[1:] == (2.5, True, "50%", 3_000_000_000, None)
    assert log.viewers.attributes["age"].to_list() == [30]


def test_many_blocks(postgres_url, monkeypatch):
    monkeypatch.setattr(postgres, "_BLOCK_BYTES", 10_000)
    query = "SELECT n % 7 AS item, 'up' AS action FROM generate_series(1, 7000) AS n"
    assert hotrank.rank(postgres_url, "net", query=query).frame["score"].to_list() == [1000] * 7


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT * FROM nowhere", 'relation "nowhere" does not exist'),
        ("SELECT 1 / (9000 - n) AS item FROM generate_series(1, 9000) AS n", "division by zero"),
        ("SELECT 1 AS item WHERE false", "gave no rows"),
        ("SELECT 1 AS item, 2 AS item", "two columns named 'item'"),
        ("SELECT 1 AS item, 'x' AS action", "the query, row 1, column 'action'"),
        (None, "query="),
    ],
)
def test_bad_queries(postgres_url, query, message):
    with pytest.raises(hotrank.InputError, match=message):
        hotrank.read(postgres_url, query=query)


def test_a_query_needs_a_database():
    with pytest.raises(hotrank.InputError, match="`items_query` needs DATA to be a PostgreSQL URL"):
        hotrank.read(pl.DataFrame({"item": [1]}), items_query="SELECT 1")


def test_nothing_can_be_written(postgres_url):
    import psycopg

    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute("CREATE TABLE precious AS SELECT 1 AS item; CREATE SEQUENCE counter")
        for query in (
            "DELETE FROM precious RETURNING item",
            "SELECT nextval('counter') AS item",
            "SELECT 1 AS item; COMMIT; DELETE FROM precious",
        ):
            with pytest.raises(hotrank.InputError, match="PostgreSQL says"):
                hotrank.read(postgres_url, query=query)
        state = "SELECT count(*), nextval('counter') FROM precious"
        assert connection.execute(state).fetchone() == (1, 1)


@pytest.mark.parametrize(
    ("url", "succeeds"),
    [
        ("postgresql://postgres:{secret}@{server}/postgres", True),
        ("postgresql+psycopg://postgres@{server}/postgres?password={secret}", True),
        ("postgres://nobody:{secret}@{server}/postgres", False),
        ("postgresql://postgres:{secret}@{closed}/postgres", False),
        ("postgresql://postgres:a@{secret}@{server}/postgres", False),
        ("postgresql://postgres:a/{secret}@{server}/postgres", False),
        ("postgresql://postgres:{secret}%zz@{server}/postgres", False),
        ("postgresql://postgres@{server}/postgres?password=a&{secret}", False),
        ("mysql://root:{secret}@{server}/test", False),
        ("host=127.0.0.1 password={secret}", False),
    ],
)
def test_a_password_is_never_shown(postgres_url, capsys, url, succeeds):
    server = postgres_url.partition("@")[2].partition("/")[0]
    url = url.format(secret=SECRET, server=server, closed=f"127.0.0.1:{free_port()}")
    attempts = [["--query", VOTES], [], ["--query", VOTES, "--items", url]]
    for number, options in enumerate(attempts):
        with pytest.raises(SystemExit) as stopped:
            main(["rank", url, *options])
        assert stopped.value.code == (0 if succeeds and number == 0 else 2)
        assert SECRET not in str(capsys.readouterr())
