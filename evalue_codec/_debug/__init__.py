"""Finding out why a model gives other numbers: `capture`, `replay`, `compare_layers` and `diff`."""
