import numpy as np
import polars as pl
import pytest

from hotrank.contest.jiayuan import PROFILE_COLUMNS
from hotrank.errors import InputError
from hotrank.simulate import contest

VIEWER, ITEM = "USER_ID_A", "USER_ID_B"
PAIR = [VIEWER, ITEM]
CLICKED = pl.col("ACTION") == "click"
SHOWN = pl.col("ACTION") == "rec"


def read(paths):
    train, test = (pl.read_csv(path, separator=" ") for path in paths[:2])
    profiles = pl.concat(pl.read_csv(path, separator="\t") for path in paths[2:])
    return train, test, profiles


@pytest.fixture(scope="module")
def full_size(tmp_path_factory):
    return read(contest(tmp_path_factory.mktemp("contest")))


@pytest.fixture(scope="module", params=[0.001, 0.002, 0.01, 0.08])
def small(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("contest")
    return request.param, *read(contest(folder, scale=request.param, seed=1))


@pytest.fixture(scope="module")
def pairs(full_size):
    """The first fifth of the viewers' lists, each pair at its highest grade."""
    train = full_size[0]
    grade = pl.col("ACTION").replace_strict({"rec": 0, "click": 1, "msg": 2})
    return train.head(len(train) // 5).group_by(PAIR).agg(grade=grade.max()).sort(PAIR)


def test_full_size_has_the_published_counts(full_size):
    train, test, _ = full_size
    actions = dict(train["ACTION"].value_counts().rows())
    assert actions == {"rec": 8_366_058, "click": 184_291, "msg": 48_663}
    viewers, candidates = set(train[VIEWER].unique()), set(train[ITEM].unique())
    assert (len(viewers), len(candidates), len(viewers & candidates)) == (15_000, 55_871, 10_950)
    assert (train[VIEWER] * 10**7 + train[ITEM]).n_unique() == 6_100_000
    assert (len(test), test[VIEWER].n_unique()) == (3_311_076, 10_433)


@pytest.mark.parametrize("role", PAIR)
def test_activity_and_exposure_are_heavy_tailed(full_size, role):
    rows = full_size[0][role].value_counts()["count"]
    assert rows.top_k(len(rows) // 10).sum() > 0.3 * rows.sum()


def test_a_few_viewers_never_click(pairs):
    best = pairs.group_by(VIEWER).agg(pl.col("grade").max())["grade"]
    assert 0.005 < (best == 0).mean() < 0.05


def mean_ndcg(pairs, scores):
    """NDCG@10 by its definition: ties share their gain, and a viewer with no click scores 1."""
    gain = 2 ** pl.col("grade") - 1

    def dcg(key, gains):
        rank = pl.col(key).rank("ordinal", descending=True)
        return (pl.col(gains) * (rank <= 10) / (rank + 1).log(2)).sum()

    lists = pairs.join(scores, on=ITEM).with_columns(
        gain=gain, shared=gain.mean().over(VIEWER, "score")
    )
    ratios = lists.group_by(VIEWER).agg(ndcg=dcg("score", "shared") / dcg("gain", "gain"))
    return ratios["ndcg"].fill_nan(1).mean()


def test_the_training_set_scores_about_as_published(full_size, pairs):
    def total(*weights):
        actions = zip(["rec", "click", "msg"], weights, strict=True)
        return sum(pl.col(action) * weight for action, weight in actions)

    counts = (
        full_size[0]
        .group_by(ITEM)
        .agg((pl.col("ACTION") == name).sum().alias(name) for name in ["rec", "click", "msg"])
    )
    published = {
        0.0866: pl.lit(0),
        0.1579: total(1, 10, 100),
        0.2295: total(1, 10, 100) / total(1, 1, 1),
        0.2571: total(1, 1.5, 2) / total(1, 1, 1),
    }
    found = [mean_ndcg(pairs, counts.select(ITEM, score=score)) for score in published.values()]
    assert found == sorted(found)
    assert found == pytest.approx(list(published), abs=0.025)


@pytest.mark.parametrize(("wisher", "other"), [PAIR, PAIR[::-1]])
def test_wishes_matter_modestly_in_both_directions(full_size, pairs, wisher, other):
    profiles = full_size[2]
    wishes = profiles.select("uid", "match_min_height", "match_max_height")
    met = pl.col("height").is_between("match_min_height", "match_max_height")
    rates = (
        pairs.join(wishes, left_on=wisher, right_on="uid")
        .join(profiles.select("uid", "height"), left_on=other, right_on="uid")
        .group_by(met=met)
        .agg(rate=pl.col("grade").mean())
        .sort("met")["rate"]
    )
    assert 1.02 < rates[1] / rates[0] < 1.5


def test_counts_follow_the_scale(small):
    scale, train, test, _ = small
    assert len(train) == pytest.approx(8_599_012 * scale, abs=2)
    assert train.select(CLICKED.sum()).item() == round(184_291 * scale)
    assert train[VIEWER].n_unique() == round(15_000 * scale)
    assert train[ITEM].n_unique() == round(55_871 * scale)
    assert test[VIEWER].n_unique() == round(10_433 * scale)


def test_each_action_follows_the_one_that_led_to_it(small):
    train = small[1]
    assert train.columns == [*PAIR, "ROUND", "ACTION"]
    showings = train.group_by(*PAIR, "ROUND").agg(pl.col("ACTION").str.join(" "))
    assert set(showings["ACTION"]) == {"rec", "rec click", "rec click msg"}
    assert train.filter(SHOWN).select(PAIR).is_duplicated().any()
    assert train.equals(train.sort(VIEWER, "ROUND", maintain_order=True))


def test_test_viewers_are_new_and_see_known_candidates(small):
    _, train, test, _ = small
    assert test.columns == [*PAIR, "REC_TIMES"]
    assert set(test[VIEWER]).isdisjoint(train[VIEWER])
    assert set(test[ITEM]) <= set(train[ITEM])
    assert test.select(PAIR).is_unique().all()
    assert test["REC_TIMES"].min() >= 1


def test_everyone_has_a_profile_and_sees_the_other_sex(small):
    _, train, test, profiles = small
    assert tuple(profiles.columns) == PROFILE_COLUMNS
    assert profiles["uid"].is_unique().all()
    assert (profiles["register_time"] <= profiles["last_login"]).all()
    assert (profiles["match_min_age"] <= profiles["match_max_age"]).all()
    sex = pl.col(PAIR).replace_strict(profiles["uid"], profiles["sex"])
    for log in (train, test):
        assert set(log.select(sex).unique().rows()) == {("m", "f"), ("f", "m")}


def test_ids_say_nothing_of_popularity(pairs):
    assert abs(np.corrcoef(pairs[ITEM], pairs["grade"])[0, 1]) < 0.01


def test_the_seed_decides_every_byte(tmp_path):
    def simulate(name, seed):
        paths = contest(tmp_path / name, scale=0.002, seed=seed)
        return {path.name: path.read_bytes() for path in paths}

    first, again, other = simulate("first", 3), simulate("again", 3), simulate("other", 4)
    assert list(first) == ["train.txt", "test.txt", "profile_m.txt", "profile_f.txt"]
    assert first == again
    assert all(first[name] != other[name] for name in first)


@pytest.mark.parametrize("scale", [0, -1, 0.0001, 1e9, float("nan"), float("inf"), "big", None])
def test_a_bad_scale_is_refused(tmp_path, scale):
    with pytest.raises(InputError, match=r"The scale is .* from 0.001 to 50"):
        contest(tmp_path, scale=scale)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("seed", [-1, 1.5, "one", None])
def test_a_bad_seed_is_refused(tmp_path, seed):
    with pytest.raises(InputError, match="The seed is"):
        contest(tmp_path, seed=seed)


def test_a_file_in_the_folders_place_is_left_alone(write):
    taken = write("taken", "notes")
    with pytest.raises(InputError, match="cannot write"):
        contest(taken, scale=0.002)
    assert taken.read_text() == "notes"
