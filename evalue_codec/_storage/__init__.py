"""Bytes at a place: paths, URLs, locks, outputs, uploads and reading ahead."""
