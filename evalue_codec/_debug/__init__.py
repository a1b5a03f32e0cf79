"""Finding where two runs of a model part: `capture`, `replay` and `compare_layers`."""
