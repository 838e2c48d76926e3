"""Tuning and choosing methods by validation within the training data."""
