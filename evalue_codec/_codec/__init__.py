"""Python objects to bytes and back: lowering, the names that the spec defines, and the registry."""
