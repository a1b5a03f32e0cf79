"""One record frame in memory, with no file round it: what `dumps(checksum=True)` gives."""

import io
from typing import Any, Unpack

from .._format import faults
from .._format.engine import Decode
from .._format.errors import DecodeError
from .._format.frames import HEADER_SIZE, RECORD
from .._format.tensor_bytes import StoredTensor
from .decoder import DecodeOptions, RecordDecoder
from .frame import Frame, Place
from .large_frame import LargeFrame
from .layout import parse_header


def encode_frame(value: bytes, tensors: list[StoredTensor]) -> bytes:
    out = io.BytesIO()  # which hands its memory over, where a join would hold the bytes twice
    out.writelines(LargeFrame(value, tensors, None).pieces())
    return out.getvalue()


def decode_frame(data: Any, engine: Decode, **options: Unpack[DecodeOptions]) -> Any:
    view = memoryview(data)
    view = view.cast("B") if view.c_contiguous else memoryview(view.tobytes())
    header = parse_header(bytes(view[:HEADER_SIZE]))
    if header.frame_size > len(view):
        raise faults.truncated(0, "the frame", header.frame_size, len(view))
    if header.kind != RECORD or header.frame_size < len(view):
        raise DecodeError(
            "these bytes are more than one record, as a .ev file is; read files with load or Reader", 0
        )
    return RecordDecoder(**options).decode_in_parts(Frame(header, Place(0), view), engine)
