"""Building values and walking them: `EValue`, `tensor` and `TensorBuilder`."""
