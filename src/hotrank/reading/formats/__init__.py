"""Each kind of file, frame or query, as rows."""
