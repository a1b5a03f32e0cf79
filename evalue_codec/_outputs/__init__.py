"""Writes records in any format, with the checks against loss. `save`, `convert` and `get` all use it."""
