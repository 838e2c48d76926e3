"""Wilson over a contest log with Polars, which reads just two columns and checks nothing."""

import sys

import polars as pl

weight = pl.col("ACTION").replace_strict({"rec": 1.0, "click": 1.5, "msg": 2.0})
n, p, z = pl.col("n"), pl.col("ups") / pl.col("n"), 1.96
score = (p + z**2 / (2 * n) - z * (p * (1 - p) / n + z**2 / (4 * n**2)).sqrt()) / (1 + z**2 / n)
best = (
    pl.scan_csv(sys.argv[1], separator=" ")
    .with_columns(weight=weight)
    .group_by("USER_ID_B")
    .agg(n=pl.col("weight").sum(), ups=(pl.col("weight") * (pl.col("weight") > 1)).sum())
    .select(score.sort(descending=True).head(25))
)
print(best.collect().to_series().to_list())
