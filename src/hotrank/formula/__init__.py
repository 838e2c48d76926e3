"""The formula language: text is parsed, bound to a data set, and evaluated."""
