"""Ranking methods: formulas, baselines and learners behind one interface."""
