"""Encodes and decodes values: scalars, text, containers and tensors."""
