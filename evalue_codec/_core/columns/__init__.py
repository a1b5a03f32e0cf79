"""Stored values, split into the buffers of columns."""
