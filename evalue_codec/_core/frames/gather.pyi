def gather(descriptor: int, offsets: list[int], sizes: list[int], /) -> bytearray | None:
    """Read ranges of a file into one block, those that adjoin together. None if a read fails or is short."""
