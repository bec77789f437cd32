"""A reader for each attachment format, and the subprocess that runs them under resource limits."""
