"""Whatever is tuned or chosen must lead by more than noise."""

import numpy as np
import pytest
from scipy import stats

import hotrank
from tests.logs import DAY, START, events

LATER = START + DAY
# What a viewer approves of, and what they disapprove of.
USUAL, FOR_DISPUTED, FOR_LIKED = ("good", "bad"), ("disputed", "liked"), ("liked", "disputed")


def site(earlier, later, liked=240):
    """Viewers by taste, to learn from and to test on.

    Anonymous votes make every stock formula put `liked` above `disputed`. Tuning can reverse that
    by giving downvotes some weight, which helps just the viewers who are for `disputed`.
    """
    crowd = {("disputed", "up"): 200, ("disputed", "down"): 2000, ("liked", "up"): liked}
    rows = []
    for time, tastes in ((START, earlier), (LATER, later)):
        viewers = [taste for taste, count in tastes.items() for _ in range(count)]
        for number, (approved, refused) in enumerate(viewers):
            viewer = f"v{time}-{number}"
            rows += [(viewer, approved, "up", time), (viewer, refused, "down", time)]
    rows += [(None, *vote, START) for vote, count in crowd.items() for _ in range(count)]
    return events(*rows)


def fit(log, method, **options):
    """A fit's summary, and which of the two contested items its ranker prefers."""
    found = hotrank.fit(log, method, goal="best", start=LATER, **options)
    order = hotrank.rank(log, found.ranker).items
    return found.to_dict(), min(FOR_DISPUTED, key=order.index)


@pytest.mark.parametrize(("helped", "clear"), [(3, False), (4, True)])
def test_a_tuned_formula_is_kept_only_if_its_gain_is_clear(helped, clear):
    gains = [1 - 1 / np.log2(3)] * helped + [0] * (20 - helped)
    expected = stats.ttest_1samp(gains, 0).confidence_interval()
    assert (expected.low > 0) == clear

    log = site({USUAL: 20, FOR_DISPUTED: 10}, {USUAL: 20 - helped, FOR_DISPUTED: helped})
    summary, preferred = fit(log, "votes")
    assert (summary["gain_low"], summary["gain_high"]) == pytest.approx(tuple(expected))
    assert summary["improved"] == clear
    assert preferred == ("disputed" if clear else "liked")


@pytest.mark.parametrize(("helped", "clear"), [(2, False), (3, True)])
def test_auto_for_new_viewers_takes_a_challenger_at_one_and_a_half_standard_errors(helped, clear):
    lead = stats.ttest_1samp([1] * helped + [0] * (30 - helped), 0).statistic
    assert (lead > 1.5) == clear

    log = site({USUAL: 30 - helped, FOR_DISPUTED: helped}, {USUAL: 10})
    _, preferred = fit(log, "auto", ship="counts")
    assert preferred == ("disputed" if clear else "liked")


def test_auto_gives_up_a_choice_that_loses_on_the_viewers_kept_back():
    log = site({USUAL: 20, FOR_DISPUTED: 10}, {USUAL: 5, FOR_LIKED: 5})
    summary, preferred = fit(log, "auto", ship="counts")
    assert summary["gain"] < 0
    assert (summary["improved"], preferred) == (False, "liked")


def test_a_learner_is_measured_against_the_best_stock_formula():
    """With few votes for `liked`, `votes` puts it second; the other formulas are perfect."""
    log = site({USUAL: 20, FOR_LIKED: 10}, {FOR_LIKED: 10}, liked=100)
    assert hotrank.compare(log, "votes", start=LATER).leader.ndcg[10] < 1
    summary, _ = fit(log, "adjusted")
    (reference,) = (row for row in summary["results"] if "adjusted" not in row["method"])
    assert reference["ndcg@10"] == 1


@pytest.mark.parametrize(
    ("seed", "clear"), [(8, False), (18, False), (12, False), (1, True), (26, True)]
)
def test_auto_for_hot_leaves_the_forecast_only_for_a_lead_of_a_standard_error(
    seed, clear, tmp_path
):
    """On these small forums a stock formula leads by 0.4, 0.6, 0.7, 1.4 and 2.0 standard errors.

    With no budget nothing is tuned, so the stock formulas are the forecast's only rivals.
    """
    votes, posts = hotrank.simulate.forum(tmp_path, scale=0.02, days=20, seed=seed)
    found = hotrank.fit(
        votes,
        "auto",
        items=posts,
        every="6h",
        horizon="6h",
        budget="0.000001s",
        actions="comment=1",
    )
    (chosen,) = (name for name in found.check.frame["method"] if name.startswith("auto"))
    assert (chosen != "auto (forecast)") == clear
