"""The verbs of the public API, which `hotrank` exports."""
