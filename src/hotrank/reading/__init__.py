"""Reading: every format and shape becomes one checked `Log`."""
