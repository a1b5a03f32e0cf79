"""Choosing records by what they hold, and parts of them by their paths."""
