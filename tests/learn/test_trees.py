import lightgbm
import numpy as np
import polars as pl
import pytest

import hotrank
from hotrank.learn.lambdamart.trees import Tree, tabled
from tests.learn.sites import ids


def test_trees_predict_as_lightgbm_does():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(2000, 4))
    target = np.sin(rows[:, 0]) * rows[:, 1] + (rows[:, 2] > 1)
    rows[rows[:, 2] > 1, 3] = np.nan
    table = tabled(rows)
    settings = {"use_missing": False, "num_threads": 1, "verbosity": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(table, target), 10)
    same = {column: column for column in range(4)}
    trees = [
        Tree.from_lightgbm(each["tree_structure"], same)
        for each in booster.dump_model()["tree_info"]
    ]
    assert sum(tree.predict(table.T) for tree in trees) == pytest.approx(booster.predict(table))


def test_auto_turns_to_trees_for_what_no_single_feature_shows():
    rng = np.random.default_rng(0)
    size, mood = rng.normal(size=200), rng.normal(size=600)
    viewer, item = np.repeat(np.arange(600), 30), rng.integers(200, size=18_000)
    liked = rng.random(18_000) < 0.1 + 0.3 * (size[item] > -0.7) * (mood[viewer] * size[item] > 0)
    log = hotrank.read(
        pl.DataFrame({"viewer": ids("v", viewer), "item": ids("i", item), "click": liked * 1}),
        items=pl.DataFrame({"item": ids("i", range(200)), "size": size}),
        viewers=pl.DataFrame({"viewer": ids("v", range(600)), "mood": mood}),
    )
    found = hotrank.fit(log)
    assert found.ranker.name == "lambdamart"
    assert found.gain.mean > found.gain.margin
