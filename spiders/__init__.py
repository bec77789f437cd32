"""The campus spider."""
