import pytest

from tests.live.support import Clock, Server


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One service for the tests that do not disturb it. Each uses boards of its own."""
    with Server(tmp_path_factory.mktemp("service") / "hotrank.db") as running:
        yield running
