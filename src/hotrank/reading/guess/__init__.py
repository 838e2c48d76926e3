"""Roles for the columns that no spelling accounts for, from their words and their values."""
