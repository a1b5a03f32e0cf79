from collections.abc import Callable
from typing import Any

from evalue_codec._format.engine import Decoding, GetBlob

def decode(data: Any, decoding: Decoding, get_blob: GetBlob | None = None, view: bool = False, /) -> Any: ...
def with_fast_path(
    general: Callable[..., Any], decoding_for: Callable[..., Decoding], documentation: bytes
) -> Any: ...
def forget_options() -> None: ...
