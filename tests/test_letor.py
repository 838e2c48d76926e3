import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from sklearn.datasets import load_svmlight_file
from sklearn.metrics import ndcg_score

import hotrank
from hotrank import InputError, letor
from hotrank.cli import cli
from hotrank.learn.svmrank.svmlight import LinearModel
from tests.learn.sites import site

# The example that comes with svm_rank, as label, qid and five features.
EXAMPLE = np.array(
    [
        [3, 1, 1, 1, 0, 0.2, 0], [2, 1, 0, 0, 1, 0.1, 1], [1, 1, 0, 1, 0, 0.4, 0],
        [1, 1, 0, 0, 1, 0.3, 0], [1, 2, 0, 0, 1, 0.2, 0], [2, 2, 1, 0, 1, 0.4, 0],
        [1, 2, 0, 0, 1, 0.1, 0], [1, 2, 0, 0, 1, 0.2, 0], [2, 3, 0, 0, 1, 0.1, 1],
        [3, 3, 1, 1, 0, 0.3, 0], [4, 3, 1, 0, 0, 0.4, 1], [1, 3, 0, 1, 1, 0.5, 0],
    ]
)  # fmt: skip
OPTIMUM = np.array([349, -12, -119, -40, 222]) / 230
LINES = [
    f"{label:g} qid:{qid:g} " + " ".join(f"{i}:{x:g}" for i, x in enumerate(row, 1) if x)
    for label, qid, *row in EXAMPLE
]


def run(*arguments):
    return CliRunner().invoke(cli, ["letor", *map(str, arguments)], catch_exceptions=False).stdout


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(LINES),
        "\ufeff# query 1\r\n" + "".join(f"{line} # né 1:2\r\n\r\n" for line in LINES),
        "\n".join(line.replace(" ", "\t") for line in LINES[::2] + LINES[1::2]),
    ],
    ids=["plain", "commented", "shuffled"],
)
def test_the_known_optimum(text, write, tmp_path):
    found = letor.learn(write("train.dat", text), tmp_path / "model", c=3)
    assert found.objective == pytest.approx(1027 / 460, abs=1e-6)
    assert LinearModel.read(tmp_path / "model").weights == pytest.approx(OPTIMUM, abs=1e-5)


def test_the_commands_write_svm_ranks_files(write, tmp_path):
    train, model, out = write("train.dat", "\n".join(LINES)), tmp_path / "model", tmp_path / "out"
    run("learn", "-c", 3, train, model)
    lines = model.read_text().splitlines()
    assert (len(lines), lines[0], lines[7][:2]) == (12, "SVM-light Version V6.20", "5 ")
    assert lines[-1].startswith("1 1:1.517")
    assert lines[-1].endswith(" #")
    printed = json.loads(run("classify", train, model, out, "--format", "json"))
    assert printed["ndcg@10"] == pytest.approx(1)
    assert all(len(line.partition(".")[2]) == 8 for line in out.read_text().splitlines())
    assert np.loadtxt(out) == pytest.approx(EXAMPLE[:, 2:] @ OPTIMUM, abs=1e-5)
    with pytest.raises(InputError, match="already in use"):
        run("learn", train, train)


def test_a_model_is_read_whatever_its_header_counts(write, tmp_path):
    header = "SVM-light Version V6.20\n0 # kernel\n" + "1 # wrong\n" * 8 + "0.5 # threshold\n"
    model = write("model", header + "2 1:1 7:3 #\n-1 1:0.5 #\n")
    assert (
        letor.classify(
            write("test", "0 qid:1 1:2 9:5\n0 qid:1 7:1\n0 qid:1\n"), model, tmp_path / "out"
        )
        == {}
    )
    assert np.loadtxt(tmp_path / "out").tolist() == [2.5, 5.5, -0.5]
    with pytest.raises(InputError, match="not linear"):
        LinearModel.read(write("rbf", model.read_text().replace("0 # kernel", "2 # kernel")))
    with pytest.raises(InputError, match="not a model"):
        LinearModel.read(tmp_path / "test")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no examples"),
        ("1 qid:1 1:1\nx qid:1 1:2", "line 2.*begin with a number"),
        ("1 qid:1 1:1\n\n0 qid:1 1:nan", "line 3.*1:nan"),
        ("1 qid:1 1:1 2", "line 1.*index:value"),
        ("1 qid:1 1:1 1:2", "line 1.*twice"),
        ("1 qid:1 1:1\n0 1:2", "line 2.*no qid"),
        ("1 qid:1 1:1\n0 qid:2 1:2", "nothing to learn"),
    ],
)
def test_bad_data_is_refused_and_nothing_is_written(text, message, write, tmp_path):
    with pytest.raises(InputError, match=message):
        letor.learn(write("train", text), tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_query_sizes_must_add_up(write, tmp_path):
    write("train.query", "1\n2\n")
    with pytest.raises(InputError, match="adds up to 3 rows"):
        letor.learn(write("train", "1 1:1\n0 1:2\n"), tmp_path / "model")


def test_ndcg_on_lightgbms_layout_matches_scikit_learn(real_data, tmp_path):
    folder = real_data / "lightgbm-rank"
    letor.learn(folder / "rank.train", tmp_path / "model")
    printed = letor.classify(folder / "rank.test", tmp_path / "model", tmp_path / "out")
    ends = np.cumsum(np.loadtxt(folder / "rank.test.query", int))[:-1]
    labels = np.split(load_svmlight_file(folder / "rank.test")[1], ends)
    scores = np.split(np.loadtxt(tmp_path / "out"), ends)
    each = [
        ndcg_score([2**y - 1], [s], k=10) for y, s in zip(labels, scores, strict=True) if y.any()
    ]
    assert printed["ndcg@10"] == pytest.approx(np.mean(each))


def test_export_learn_and_classify_are_svmrank(tmp_path):
    planted = site(viewers=100, quality=0.5, taste=1)
    log, candidates = planted.read(), planted.log.select("viewer", "item").head(100)
    train, test, model, out = (tmp_path / name for name in ("train", "test", "model", "out"))
    letor.export(log).save(train)
    letor.export(log, candidates=candidates).save(test)
    _, labels, queries = load_svmlight_file(train, query_id=True)
    assert labels.sum() == planted.log["click"].sum()
    assert np.unique(queries).tolist() == list(range(1, 101)) == list(dict.fromkeys(queries))

    letor.learn(train, model)
    letor.classify(test, model, out)
    direct = hotrank.recommend(log, "svmrank", candidates=candidates, top=None).frame
    assert np.loadtxt(out) == pytest.approx(direct.sort("viewer", "item")["score"], abs=1e-3)


def test_an_id_cannot_add_a_line():
    log = pl.DataFrame({"viewer": ["a", "a"], "item": ["x\n9 qid:1 1:1", "y"], "click": [1, 0]})
    assert "".join(letor.export(log)).count("\n") == 2


@pytest.mark.parametrize("largest", [1e8, 1e20])
def test_features_of_very_different_sizes(largest, write, tmp_path):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(400, 6))
    labels = np.digitize(rows @ rng.normal(size=6) + rng.normal(size=400), [-1, 0, 2])

    def learned(scales):
        fields = (" ".join(f"{i}:{x}" for i, x in enumerate(row, 1)) for row in rows * scales)
        lines = (f"{labels[row]} qid:{row // 20} {text}" for row, text in enumerate(fields))
        return letor.learn(write("train", "\n".join(lines)), tmp_path / "model", c=1)

    scales = np.array([0.1, 1, 10, 1e3, largest / 100, largest])
    wide, tame = learned(scales), learned(np.minimum(scales, 1e3))
    assert wide.gap < 1e-6 * wide.objective
    assert wide.objective == pytest.approx(tame.objective, rel=1e-5)
    assert wide.weights[-1] * largest == pytest.approx(tame.weights[-1] * 1e3, abs=0.01)
