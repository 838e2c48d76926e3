"""Lists, later pages and explanations from a board."""
