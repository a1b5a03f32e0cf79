"""Generates spec/vectors. Expected values and errors are stated here, not taken from a reader."""
