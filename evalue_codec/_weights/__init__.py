"""Models and their checkpoints: `load_into`."""
