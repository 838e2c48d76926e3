"""The SELECTs that turn a site's tables into a row of tallies for each item."""
