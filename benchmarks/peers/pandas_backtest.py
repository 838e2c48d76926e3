"""A daily backtest of four hot formulas on a Stack Exchange dump, refiltering at each cut."""

import json
import sys
import time
from collections import defaultdict

import numpy as np
import pandas as pd
from sklearn.metrics import ndcg_score

folder, start = sys.argv[1:]
posts = pd.read_csv(f"{folder}/Posts.csv.gz", parse_dates=["CreationDate"], index_col="Id")
votes = pd.read_csv(f"{folder}/Votes.csv.gz", parse_dates=["CreationDate"])
created = posts.loc[posts["PostTypeId"] == 1, "CreationDate"]
votes = votes[votes["VoteTypeId"].isin([2, 3]) & votes["PostId"].isin(created.index)]
votes = votes.assign(sign=np.where(votes["VoteTypeId"] == 2, 1, -1), time=votes["CreationDate"])
day, hour = pd.Timedelta("1D"), pd.Timedelta("1h")

began, marks = time.perf_counter(), defaultdict(list)
for cut in pd.date_range(start, votes["time"].max() - day):
    born = created[created < cut]
    past = votes[votes["time"] < cut]
    future = votes[(votes["time"] >= cut) & (votes["time"] < cut + day)]

    def summed(values, rows, born=born):
        return values.groupby(rows["PostId"]).sum().reindex(born.index, fill_value=0)

    net, gains = summed(past["sign"], past), summed(future["sign"], future).clip(lower=0)
    recent = past[past["time"] >= cut - day]
    seconds = (born - pd.Timestamp(0)).dt.total_seconds()
    fading = np.exp(-np.log(100) / 24 * ((cut - past["time"]) / hour))
    scores = {
        "delicious:window=24h": summed(recent["sign"] > 0, recent),
        "hackernews": (net - 1) / ((cut - born) / hour + 2) ** 1.8,
        "reddit": np.sign(net) * np.log10(net.abs().clip(lower=1)) + seconds / 45000,
        "cooling": summed(past["sign"] * fading, past),
    }
    for method, score in scores.items():
        marks[method].append(ndcg_score(gains.to_numpy()[None], score.to_numpy()[None], k=10))
means = {method: np.mean(values) for method, values in marks.items()}
print(json.dumps(means | {"seconds": time.perf_counter() - began}))
