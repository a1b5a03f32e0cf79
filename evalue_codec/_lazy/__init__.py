"""Tensors that stay in their file until they are needed, and the parts of a record that a user asks for."""
