"""Units sold of each product, with its name. It parses three of nine columns and checks none."""

import sys

import polars as pl

best = (
    pl.scan_csv(sys.argv[1])
    .group_by("sku")
    .agg(pl.col("quantity").sum(), pl.col("product_name").last())
    .sort("quantity", descending=True)
    .head(25)
)
print(best.collect()["quantity"].to_list())
