from typing import Any

def piece_crcs(data: Any, /) -> bytes:
    """The CRC of each 64 KiB of a buffer, as a frame stores them."""
