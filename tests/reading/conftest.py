import pytest

from hotrank.errors import InputError
from hotrank.reading.formats import text
from hotrank.reading.reader import read


@pytest.fixture
def load(write):
    """Read text or bytes as the file votes.csv."""
    return lambda content, **options: read(write("votes.csv", content), **options)


@pytest.fixture
def refusal(load):
    """The message with which a file is refused."""

    def refusal(content, **options):
        with pytest.raises(InputError) as caught:
            load(content, **options)
        return str(caught.value)

    return refusal


@pytest.fixture(scope="session")
def rows():
    """A log's events as tuples of the named columns, with ids and actions as text."""

    def rows(log, *columns, of="events"):
        names = {
            "item": log.items.ids.to_list(),
            "viewer": [*log.viewers.ids, None],
            "action": [action.name for action in log.feedback.actions],
        }
        values = [getattr(getattr(log, of), column).tolist() for column in columns]
        spelt = [
            [names[column][code] for code in codes] if column in names else codes
            for column, codes in zip(columns, values, strict=True)
        ]
        return list(zip(*spelt, strict=True))

    return rows


@pytest.fixture
def tiny_blocks(monkeypatch):
    """Make a short file span many batches."""
    monkeypatch.setattr(text, "BLOCK_BYTES", 64)
