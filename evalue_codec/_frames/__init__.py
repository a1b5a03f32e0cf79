"""Values to record frames and back, with their checksums. Nothing here does I/O.

Files, shards, channels and the command all go through `RecordEncoder` and `RecordDecoder`.
"""
