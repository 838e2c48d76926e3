import hotrank
from tests.logs import DAY, HOUR, START, events, scores


def test_downvotes_never_raise_a_forecast_even_where_they_foretell_upvotes():
    rows = []
    for day in range(30):
        for downs in range(1, 6):
            post, time = f"p{day}-{downs}", START + day * DAY + HOUR
            rows += [(post, "down", time)] * downs + [(post, "up", time + DAY)] * downs
    log = events(*rows, columns="item action time")
    forecast = hotrank.fit(log, "forecast", every="1d", horizon="1d").ranker

    votes = [("mild", "down", START), *[("hated", "down", START)] * 5]
    found = scores(hotrank.rank(events(*votes, columns="item action time"), forecast))
    assert 0 < found["hated"] <= found["mild"]
