"""Frames in a file: finding them, appending them, and recovering them."""
