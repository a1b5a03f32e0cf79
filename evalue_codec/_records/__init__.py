"""Values to frames and back, with their checksums. Nothing here does I/O."""
