"""Exporting a formula as a query that runs where the data lives."""
