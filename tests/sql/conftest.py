import pytest

from tests.sql.engines import DuckDB, MariaDB, Postgres, Spark, SQLite


@pytest.fixture(scope="session")
def postgres(postgres_url):
    return Postgres(postgres_url)


@pytest.fixture(scope="session")
def sqlite():
    return SQLite()


@pytest.fixture(scope="session")
def mysql(mariadb):
    return MariaDB(mariadb)


@pytest.fixture(scope="session", params=["postgres", "sqlite", "mysql", "duckdb", "spark"])
def engine(request):
    """Each database in turn."""
    if request.param == "spark":
        return Spark(request.getfixturevalue("spark"))
    return DuckDB() if request.param == "duckdb" else request.getfixturevalue(request.param)
