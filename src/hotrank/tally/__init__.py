"""Tallies: the per-item sums that methods score from."""
