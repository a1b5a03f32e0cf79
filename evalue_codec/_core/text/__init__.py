"""Shortcuts for formats that are text."""
