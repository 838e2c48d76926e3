"""Methods that learn from the log."""
