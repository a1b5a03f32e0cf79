"""Building and comparing values: `EValue`, `tensor`, `TensorBuilder` and `diff`."""
