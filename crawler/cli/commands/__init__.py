"""Each module adds its `app` to `campus`, and imports what it needs only when it runs."""
