"""Protocols that score methods on data they have not seen."""
