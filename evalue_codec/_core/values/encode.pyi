from typing import Any

from evalue_codec._format.engine import AddBlob, Lower

def encode(value: Any, lower: Lower, add_blob: AddBlob | None = None, /) -> bytes: ...
