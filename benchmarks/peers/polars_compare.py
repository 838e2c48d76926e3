"""Five-fold NDCG of four formulas, as one would write it with Polars."""

import json
import sys

import polars as pl

grade = pl.col("ACTION").replace_strict({"rec": 0, "click": 1, "msg": 2}, return_dtype=pl.Int8)
log = pl.read_csv(sys.argv[1], separator=" ").select(
    viewer="USER_ID_A", item="USER_ID_B", grade=grade, fold=pl.col("USER_ID_A") % 5
)
pairs = log.group_by("viewer", "item", "fold").agg(gain=2 ** pl.col("grade").max().cast(int) - 1)

weight, n, count, z = 1 + pl.col("grade") / 2, pl.col("n"), pl.col("count"), 1.96
p, strength = pl.col("ups") / n, count.mean()
METHODS = {
    "votes": pl.col("tens"),
    "average": n / count,
    "wilson": (p + z**2 / (2 * n) - z * (p * (1 - p) / n + z**2 / (4 * n**2)).sqrt())
    / (1 + z**2 / n),
    "bayes": (strength * n.sum() / count.sum() + n) / (strength + count),
}


def dcg(by, k):
    best = pl.col("gain").top_k_by(by, k)
    return (best / (pl.int_range(best.len()) + 2).log(2)).sum()


folds = []
for fold in range(5):
    tallies = (
        log.filter(pl.col("fold") != fold)
        .group_by("item")
        .agg(
            count=pl.len(),
            n=weight.sum(),
            ups=weight.filter(pl.col("grade") > 0).sum(),
            tens=(10.0 ** pl.col("grade")).sum(),
        )
    )
    test = pairs.filter(fold=fold).join(tallies.select("item", **METHODS), "item", how="left")
    marks = [(dcg(m, k) / dcg("gain", k)).alias(f"{m}@{k}") for m in METHODS for k in (10, 20)]
    folds.append(test.fill_null(0).group_by("viewer").agg(marks))
means = pl.concat(folds).drop_nans().mean()
print(json.dumps({method: means[f"{method}@10"][0] for method in METHODS}))
