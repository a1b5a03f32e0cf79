"""The streams that the grammar runs on. They carry the state of one parse or build."""

import io
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

from .._format import faults
from .._format.engine import AddBlob, Decoding, GetBlob, Lower
from .._format.sparse import Scans

NO_ROOT: dict[str, Any] = {"_root": None}
"""Without it, construct's outermost context refers to itself, and keeps tensors alive for the collector."""


class Span(NamedTuple):
    """The bytes of one field, with its name in the grammar and what they parsed to."""

    offset: int
    size: int
    label: str
    value: Any
    depth: int
    within: str = ""  # the expanded bytes that `offset` counts from, unless it counts from the input's start


class Cursor:
    """Input. `take` is the only way to its bytes, and checks the bounds before anything is allocated."""

    crc32: Callable[[Any], int] = staticmethod(zlib.crc32)

    def __init__(self, data: Any, on_span: Callable[[Span], None] | None = None) -> None:
        view = memoryview(data)
        self.data = view.cast("B") if view.nbytes and view.c_contiguous else memoryview(view.tobytes())
        self.on_span = on_span
        self.at = 0
        self.depth = 0

    def tell(self) -> int:
        return self.at

    @property
    def remaining(self) -> int:
        return len(self.data) - self.at

    def take(self, count: int, what: str) -> memoryview:
        if count > self.remaining:
            raise faults.truncated(self.at, what, count, self.remaining)
        self.at += count
        return self.data[self.at - count : self.at]

    def parse_all(self, grammar: Any) -> Any:
        value = grammar.parse_stream(self, **NO_ROOT)
        if self.remaining:
            raise faults.trailing_bytes(self.at, self.remaining)
        return value


class ValueCursor(Cursor):
    """Input for a value, with the hooks that finish it."""

    def __init__(
        self,
        data: Any,
        decoding: Decoding,
        get_blob: GetBlob | None = None,
        view: bool = False,
        on_span: Callable[[Span], None] | None = None,
    ) -> None:
        super().__init__(data, on_span)
        self.decoding = decoding
        self.get_blob = get_blob
        self.view = view
        self.literal = False
        self.scans = Scans()
        self.keep_tags = decoding.keep_tags


class ValueSink(io.BytesIO):
    """Output for a value, with the hooks that prepare it."""

    def __init__(self, lower: Lower, add_blob: AddBlob | None = None) -> None:
        super().__init__()
        self.lower = lower
        self.add_blob = add_blob
        self.depth = 0
