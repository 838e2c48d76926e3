"""The index on offer is one that the query really uses."""

import numpy as np
import polars as pl
import pytest

import hotrank
from tests.sql.engines import assert_same, stamped
from tests.sql.test_agreement import DAY, NOW

SIZE = 5000


def posts():
    rng = np.random.default_rng(3)
    counts = {name: rng.geometric(0.1, SIZE) - 1 for name in ("ups", "downs")}
    created = NOW - rng.integers(0, 10**7, SIZE)
    return pl.DataFrame({"item": np.arange(SIZE), **counts, "created": created})


@pytest.mark.parametrize("database", ["postgres", "sqlite", "mysql"])
@pytest.mark.parametrize(
    ("method", "zone", "options"),
    [
        ("wilson", "UTC", {}),
        ("bayes:prior=0.5,strength=10", "UTC", {}),
        ("controversial", "UTC", {}),
        ("reddit", "UTC", {}),
        ("reddit", None, {"times": "timestamp"}),
        ("reddit", None, {"times": "unix"}),
    ],
)
def test_the_plan_reads_the_index(request, database, method, zone, options):
    engine = request.getfixturevalue(database)
    table = posts() if options.get("times") == "unix" else stamped(posts(), "created", zone=zone)
    engine.load("the posts", table)
    schema = {"postgres": "exported", "sqlite": "main", "mysql": "test"}[database]
    options = options | {"table": f"{schema}.the posts", "dialect": database, "top": 25}
    index, query, _ = hotrank.to_sql(method, index=True, now=NOW - DAY, **options).split(";")
    engine.run(index)

    plan = str(engine.run(f"EXPLAIN {'QUERY PLAN' * (database == 'sqlite')} {query}"))
    assert "hotrank_the_posts_" in plan
    dated = table if hotrank.method(method).hot else table.drop("created")
    assert_same(engine.run(query), hotrank.rank(dated, method, top=25, now=NOW - DAY))
    if database == "postgres":
        assert "Sort" not in plan
        # With the type of time known, the query without --index is served as well.
        plain = hotrank.to_sql(method, **{"times": "timestamp"} | options)
        assert "hotrank_the_posts_" in str(engine.run(f"EXPLAIN {plain}"))


def test_max_age_can_use_an_index_on_the_time(postgres):
    postgres.load("posts", stamped(posts(), "created"))
    postgres.run("CREATE INDEX by_time ON posts (created)")
    query = hotrank.to_sql("hackernews", table="posts", times="timestamp", max_age="1d", now=NOW)
    assert "by_time" in str(postgres.run(f"EXPLAIN {query}"))
