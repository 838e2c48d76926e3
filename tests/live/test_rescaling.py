"""A stray rating does not change a board's scale, and a log that is being loaded does."""

import numpy as np
import pytest

from hotrank.errors import InputError
from hotrank.live.board import Board
from hotrank.live.store import journal
from tests.live.support import HOUR, START, assert_same, batch, exported


def ratings(values, **fields):
    return [
        {"item": f"i{n % 7}", "viewer": f"v{n}", "rating": value, **fields}
        for n, value in enumerate(values)
    ]


def test_a_stray_rating_is_refused_until_the_scale_is_given(clock):
    with Board("wilson", clock=clock) as board:
        assert board.summary().scale is None
        board.add_events(ratings([5, 4, 2] * 10))
        before = board.top()
        with pytest.raises(InputError, match=r'outside 1\.\.5.*scale="1\.\.10"'):
            board.add_events(ratings([10]))
        assert (board.top(), board.summary().scale, board.summary().like) == (before, "1..5", 4)
        board.configure(scale="1..10")
        assert board.add_events(ratings([10])).accepted == 1


def test_after_its_first_hour_nothing_widens_the_scale(clock, tmp_path, write, monkeypatch):
    monkeypatch.setattr(journal, "SNAPSHOT_EVERY", 3)
    with Board("wilson", db=tmp_path / "db", clock=clock) as board:
        for event in ratings([5, 4, 2] * 10):
            board.add_events([event])
    with Board(db=tmp_path / "db", clock=clock) as board:
        board.add_events(ratings([0]))
        clock.now += HOUR
        with pytest.raises(InputError, match=r"outside 0\.\.5"):
            board.add_events(ratings([6], time=START))
        with pytest.raises(InputError, match=r"outside 0\.\.5"):
            board.import_log(write("log.csv", "item,rating\na,9\n"), append=True)


@pytest.mark.parametrize("fields", [{}, {"time": START}])
@pytest.mark.parametrize("order", [list, sorted, lambda values: sorted(values, reverse=True)])
def test_a_new_board_takes_a_log_in_any_order(clock, order, fields):
    events = ratings(order(np.random.default_rng(0).integers(11, size=400).tolist()), **fields)
    with Board("wilson", clock=clock) as board:
        for start in range(0, len(events), 3):
            board.add_events(events[start : start + 3])
        assert board.summary().scale == "0..10"
        assert_same(board.top().items, batch("wilson", events, [], START))


def test_a_dated_log_may_leave_gaps(clock):
    with Board("wilson", clock=clock) as board:
        for event in ratings([3] * 40 + [10], time=START - HOUR):
            board.add_events([event])
        assert board.summary().scale == "1..10"


def test_a_corrected_rating_leaves_the_scale_as_the_export_has_it(clock, tmp_path):
    with Board("wilson", clock=clock) as board:
        for values in ([5] * 9, [10], [5]):
            board.add_events(ratings(values))
        assert_same(board.top().items, exported(board, "wilson", tmp_path))
