"""Rank things by popularity, explainably."""
