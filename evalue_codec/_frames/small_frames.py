"""The core's short way for small frames. Without the core, stand-ins leave all to the general way."""

import itertools
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, TypeAlias

from .._codec.engine import ENGINE, encode
from .._format.engine import Encode, Lower
from .._format.tensor_bytes import StoredTensor

__all__ = [
    "Backlog",
    "Listed",
    "Run",
    "Split",
    "decode_head",
    "decode_record",
    "encode_record",
    "split",
]

Split: TypeAlias = tuple[bytes, list[StoredTensor]]
"""The bytes of a value, and the large tensors that they refer to as blobs."""


def split(value: Any, lower: Lower, encode: Encode = encode) -> Split:
    table: dict[Hashable, tuple[int, StoredTensor]] = {}  # holding each tensor keeps its address its own
    data = encode(value, lower, lambda tensor: table.setdefault(tensor.identity(), (len(table), tensor))[0])
    tensors = [tensor for _, tensor in table.values()]
    for tensor in tensors:
        tensor.check_unchanged()
    return data, tensors


if TYPE_CHECKING or ENGINE == "core":
    from .._core.frames.records import Backlog, Listed, Run, decode_head, decode_record, encode_record
else:

    class Backlog:
        def __init__(self, memory: bytearray) -> None:
            self.memory = memory
            self.used = 0
            self.room = 0
            self.sizes = []
            self.binding = 0

        def offer(self, frame: bytes) -> bool:
            return False

    class Run(tuple):
        at = 0
        sizes = ()
        binding = 0

        def __new__(cls, *arguments: Any) -> "Run":
            return super().__new__(cls)

        def viewing(self) -> "Run":
            return self

        def verify(self) -> None:
            pass

        def peek(self, paths: Any) -> tuple[()]:
            return ()

    class Listed:
        def __init__(self, block: Any, sizes: list[int], *rest: Any) -> None:
            self._starts = list(itertools.accumulate(sizes, initial=0))[:-1]
            self._general = rest[-1]

        def __getitem__(self, number: int) -> Any:
            return self._general(number, self._starts[number], None)

        def all(self) -> list[Any]:
            return [self[number] for number in range(len(self._starts))]

    def encode_record(
        lower: Lower, most_blob_bytes: int, compress: Any, value: Any, backlog: Any = None
    ) -> Split:
        return split(value, lower)

    def decode_record(*arguments: Any) -> None:
        return None

    decode_head = decode_record
