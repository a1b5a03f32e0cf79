from collections.abc import Sequence
from typing import Any

def pack_content(values: Any, sizes: Sequence[int], /) -> tuple[bytes, list[int]]:
    """Cut the bare values that fill `values` into columns.

    Return a pack's content, and the offsets in it at which a new zstd block is worth starting.
    """
