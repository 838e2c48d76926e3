"""Cells as ids, numbers and times, however they were typed."""
