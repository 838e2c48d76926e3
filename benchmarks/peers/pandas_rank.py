"""Wilson's bound over a contest log, as one would write it with pandas."""

import sys

import pandas as pd

log = pd.read_csv(sys.argv[1], sep=" ")
log["n"] = log["ACTION"].map({"rec": 1.0, "click": 1.5, "msg": 2.0})
log["ups"] = log["n"].where(log["n"] > 1, 0.0)
sums = log.groupby("USER_ID_B")[["n", "ups"]].sum()
n, p, z = sums["n"], sums["ups"] / sums["n"], 1.96
score = (p + z**2 / (2 * n) - z * (p * (1 - p) / n + z**2 / (4 * n**2)) ** 0.5) / (1 + z**2 / n)
print(score.nlargest(25).to_json(orient="values"))
