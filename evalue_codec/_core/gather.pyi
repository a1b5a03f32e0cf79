class Gathering:
    """Ranges of a file, to be read into one block. Those that adjoin are read together."""

    def __init__(self, descriptor: int, offsets: list[int], sizes: list[int]) -> None: ...
    def start(self) -> None:
        """Begin to read on another thread."""

    def result(self) -> bytearray | None:
        """Call it once. None if any read failed or came up short."""
