def read_small_file(path: bytes, largest: int, /) -> bytes | None:
    """Read a regular file of 1 to `largest` bytes. Otherwise, or if a call fails, return None."""

def create_small_file(path: bytes, data: bytes, drafts: list[bytes], /) -> bool:
    """Write `data` to the first of `drafts`, and move that to `path`, if none of those names exists.

    Return whether that was done. Otherwise nothing has changed.
    """
