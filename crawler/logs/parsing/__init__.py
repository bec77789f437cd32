"""Parsers for access log lines and their fields."""
