"""Frames in files: writing, reading, lazy tensors and recovery."""
