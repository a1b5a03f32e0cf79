from collections.abc import Callable
from typing import Any

from evalue_codec._format.engine import Decoding, Lower

def fast_dumps(
    general: Callable[..., bytes],
    documentation: bytes,
    lower_hook: Callable[[Any, bool], Lower],
    finish: Callable[..., bytes],
) -> Any:
    """`general`, but quick. `finish` builds a frame that is too large for the core."""

def fast_loads(
    general: Callable[..., Any], documentation: bytes, decoding_for: Callable[..., Decoding]
) -> Any:
    """`general`, but quick with options that were used lately."""

def forget_options() -> None: ...
