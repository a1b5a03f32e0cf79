from typing import Any

class Pages(bytearray):  # it is none, but to numpy's stubs only such classes are buffers
    """A buffer with the bytes of `part`, which nothing else may use: on Linux they are discarded with it."""

    def __init__(self, part: Any) -> None: ...
