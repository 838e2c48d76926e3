import sqlite3
from contextlib import closing

import hotrank
from tests.logs import DAY, START


def test_an_item_is_listed_from_its_creation_until_it_is_exactly_the_greatest_age():
    ages = {"unborn": -1, "newborn": 0, "just young enough": DAY, "too old": DAY + 1}
    query = hotrank.to_sql("newest", table="posts", dialect="sqlite", now=START, max_age="1d")
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE posts (item, created, ups DEFAULT 1, downs DEFAULT 0)")
        rows = [(item, START - age) for item, age in ages.items()]
        database.executemany("INSERT INTO posts (item, created) VALUES (?, ?)", rows)
        assert [item for item, _ in database.execute(query)] == ["newborn", "just young enough"]
