"""Python objects to what an engine knows (lowering), and Named values back to objects."""
