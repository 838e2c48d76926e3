"""The HTML report: one file that works offline and needs no script."""
