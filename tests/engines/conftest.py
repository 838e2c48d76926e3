import pytest

from hotrank.errors import InputError


@pytest.fixture(scope="session")
def outcome():
    """All that a user sees of a call: its rows, instant and notes, or its error."""

    def outcome(call):
        try:
            ranking = call()
        except InputError as error:
            return str(error)
        return ranking.frame.rows(), ranking.frame.columns, ranking.notes

    return outcome
