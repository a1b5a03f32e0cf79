"""Finding out why a model gives other numbers: `capture`, `replay` and `diff`."""
