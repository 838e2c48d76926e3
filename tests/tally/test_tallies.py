import pytest
from hypothesis import given
from hypothesis import strategies as st

import hotrank
from hotrank import Formula
from hotrank.tally.replay import Replay
from hotrank.tally.tallies import Tallies
from tests.logs import HOUR, START, events, standing, vote_rows

ORACLES = {
    "net": lambda votes, now: sum(sign for sign, _ in votes),
    "within(ups, 10)": lambda votes, now: sum(s > 0 and t > now - 10 * HOUR for s, t in votes),
    "decayed(net, 5)": lambda votes, now: sum(s * 0.5 ** ((now - t) / HOUR / 5) for s, t in votes),
    "latest(net)": lambda votes, now: max((time for _, time in votes), default=0),
}


@given(vote_rows(), st.lists(st.integers(0, 110), min_size=1, max_size=6))
def test_scans_and_replays_agree_with_an_oracle_at_any_instants(rows, hours):
    log = hotrank.read(events(*rows))
    replay = Replay(log)
    for now in (START + hour * HOUR for hour in hours):
        votes = standing(rows, now)
        for tallies in (Tallies(log, now), replay.at(now)):
            for text, oracle in ORACLES.items():
                expected = [
                    oracle([vote[1:] for vote in votes if vote[0] == item], now)
                    for item in log.items.ids.gather(tallies.items)
                ]
                assert Formula.parse(text).scores(tallies).score == pytest.approx(expected)
