"""The HTTP service: a thin shell over `Database`, speaking RSGI to the Granian server."""
