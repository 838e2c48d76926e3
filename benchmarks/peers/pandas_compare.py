"""Five-fold NDCG of four formulas, as one would write it with pandas and pytrec_eval."""

import json
import sys
from collections import defaultdict
from statistics import mean

import pandas as pd
import pytrec_eval

log = pd.read_csv(sys.argv[1], sep=" ").rename(columns={"USER_ID_A": "viewer", "USER_ID_B": "item"})
grade = log["ACTION"].map({"rec": 0, "click": 1, "msg": 2})
log = log.assign(gain=2**grade - 1, n=1 + grade / 2, tens=10**grade, count=1)
log["ups"] = log["n"].where(grade > 0, 0)
pairs = log.groupby(["viewer", "item"], as_index=False)["gain"].max()
pairs = pairs[pairs.groupby("viewer")["gain"].transform("max") > 0]

marks = defaultdict(list)
for fold in range(5):
    sums = log[log["viewer"] % 5 != fold].groupby("item")[["n", "ups", "tens", "count"]].sum()
    n, count, p, z = sums["n"], sums["count"], sums["ups"] / sums["n"], 1.96
    margin = z * (p * (1 - p) / n + z**2 / (4 * n**2)) ** 0.5
    methods = {
        "votes": sums["tens"],
        "average": n / count,
        "wilson": (p + z**2 / (2 * n) - margin) / (1 + z**2 / n),
        "bayes": (count.mean() * n.sum() / count.sum() + n) / (count.mean() + count),
    }
    test = pairs[pairs["viewer"] % 5 == fold].reset_index(drop=True)
    rows, names = test.groupby("viewer").indices, test["item"].astype(str).to_numpy()

    def nested(values, rows=rows, names=names):
        return {
            str(v): dict(zip(names[r], values[r].tolist(), strict=True)) for v, r in rows.items()
        }

    judge = pytrec_eval.RelevanceEvaluator(nested(test["gain"].to_numpy()), {"ndcg_cut.10,20"})
    for method, scores in methods.items():
        run = nested(test["item"].map(scores).fillna(0).to_numpy(float))
        marks[method] += [each["ndcg_cut_10"] for each in judge.evaluate(run).values()]
print(json.dumps({method: mean(values) for method, values in marks.items()}))
