from typing import Any

from evalue_codec._format.engine import Decoding, GetBlob

def decode(data: Any, decoding: Decoding, get_blob: GetBlob | None = None, view: bool = False, /) -> Any: ...
