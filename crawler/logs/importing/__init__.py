"""Importing access logs, and removing imported data."""
