"""Tuning and choosing methods by running the protocols on training data."""
