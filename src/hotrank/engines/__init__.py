"""Where a log that is too large for memory is kept and worked on: on disk, or on Spark."""
