"""Metrics, which see only scores, grades and groups."""
