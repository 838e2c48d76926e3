"""Simulated sites, for trying hotrank with no data and for benchmarks of any size."""

from hotrank.simulate.dating import contest
from hotrank.simulate.posts import forum

__all__ = ["contest", "forum"]
