"""A board in memory: its events, items, tallies and likely leaders."""
