"""A site's events, items and viewers in checked form, and the rules for what they mean."""
