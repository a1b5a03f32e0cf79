"""What users call to write and read files: `save`, `load`, `Writer` and `Reader`."""
