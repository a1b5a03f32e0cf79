def read_small_file(path: bytes, largest: int, /) -> bytes | None:
    """Read all of a regular file of 1 to `largest` bytes. Return None for anything else, or if a call fails."""

def create_small_file(path: bytes, data: bytes, drafts: list[bytes], /) -> bool:
    """Write `data` to the first of `drafts`, and move that to `path`, if none of those names exists.

    Return whether that was done. Otherwise nothing has changed.
    """
