"""Records in *stored form*, as the tools that look at any file need them, and the way back to loaded values.

In stored form, tensors are numpy's, and any of them may be a `TensorRef`. No registered decoder has run, so
every name stays a `Named`, but for those of numbers, dicts and tensors.
"""

import contextlib
import functools
from collections.abc import Callable
from typing import Any, Literal, cast

import numpy as np

from .._codec.decoding import deferring
from .._codec.registry import AS_STORED, NO_NAMES
from .._codec.unchecked_names import lower_unchecked
from .._engine import Encoded, decode, encode
from .._format.engine import Decoding, with_wrap
from .._format.errors import DecodeError, LimitError
from .._format.layout import BlobSpec
from .._format.limits import DEFAULT_LIMITS, Limits, within
from .._format.named import SPARSE
from .._format.tensor_bytes import StoredBytes, StoredTensor
from .._frames.blobs import decode_with_blobs
from .._frames.decoder import FindFrame, RecordDecoder, plain_decoder
from .._frames.frame import Frame
from .._frames.packs import Pack
from .._frames.small_frames import Run, Split
from .._lazy.in_pieces import LARGE, read_tensors, split_lazily
from .._lazy.references import InlineRef, TensorRef, read_lazily, read_outline, reference_to
from .._log.file_frame import FileFrame
from .._paths.selecting import wrapped
from .._values.plain import is_plain_or_named

WORTH_SKIPPING = 32 << 10
"""Bytes. To read a part of a smaller record is no quicker than to read all of it."""

BATCH = 512
"""Records. More of them would not stay in the processor's cache."""


Detail = Literal["all", "encoded", "lengths"]
"""With "encoded", a record that the core finds valid is given as `Encoded`, and `decoded` gives its value.

With "lengths", only types and lengths are right: one time, UUID or decimal may stand for all of its length.
"""


class StoredDecoder(RecordDecoder):
    """Gives records in stored form, in bounded memory. A large record's tensors stay in the file.

    With `in_part`, for a caller that needs few of the tensors, a record is large from `WORTH_SKIPPING` on.
    How far a compressed record expands shows only when it is decoded. So it is first tried under a low limit.

    `detail` says how much of a small record the caller needs.
    """

    gives_stored_form = True

    def __init__(
        self,
        limits: Limits | None = None,
        *,
        keeps_marks: bool = False,
        in_part: bool = False,
        detail: Detail = "all",
    ) -> None:
        super().__init__(limits=limits, registry=AS_STORED if keeps_marks else NO_NAMES)
        self.keeps_marks = keeps_marks
        self._in_part = in_part
        self._detail = detail
        self.largest_whole = (WORTH_SKIPPING if in_part else LARGE) - 1
        self._alone = plain_decoder(within(self.limits, LARGE), keeps_marks=keeps_marks)
        self._in_batch = plain_decoder(within(self.limits, 2 * LARGE // BATCH), keeps_marks=keeps_marks)
        self._in_batch.decoding = self._in_batch.decoding._replace(
            keeps_encoded=detail == "encoded", examples={} if detail == "lengths" else None
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return stored_decoder, (self.limits, self.keeps_marks, self._in_part, self._detail)

    def in_part(self) -> "StoredDecoder":
        return stored_decoder(self.limits, self.keeps_marks, True, self._detail)

    def untyped(self) -> "StoredDecoder":
        return self

    def decode(self, frame: Frame) -> Any:
        if frame.header.frame_size <= self.largest_whole:
            with contextlib.suppress(LimitError):
                return self._alone.decode(frame)
        in_file = cast(FileFrame, frame)  # a stream spools its frames for this decoder
        if self._in_part:
            return read_lazily(in_file, self, read_now=frozenset({SPARSE}))
        return read_tensors(read_outline(in_file, self), below=1024)

    def decode_run(self, block: memoryview, in_pack: int = 0) -> Run:
        """A record that expands too far for a batch ends the run with a `LimitError`."""
        return self._in_batch.decode_run(block, in_pack)

    def decode_packed(self, pack: Pack, members: list[int], find: Callable[[int], Frame]) -> list[Any]:
        """Several records that may expand too far for a batch raise a `LimitError`, as in `decode_listed`."""
        if len(members) == 1 and pack.largest > self._in_batch.limits.max_record_bytes:
            return [self.decode(find(members[0]))]
        return self._in_batch.decode_packed(pack, members, find)

    def decode_listed(self, block: Any, sizes: list[int], find: FindFrame) -> list[Any]:
        """Several records that expand too far for a batch raise a `LimitError`."""
        try:
            return self._in_batch.decode_listed(block, sizes, find)
        except LimitError:
            if len(sizes) > 1:
                raise
        return [self.decode(find(0, block))]


@functools.lru_cache(8)
def stored_decoder(
    limits: Limits = DEFAULT_LIMITS,
    keeps_marks: bool = False,
    in_part: bool = False,
    detail: Detail = "all",
) -> StoredDecoder:
    """Give a decoder with these options. It is cached, since a folder may have thousands of files."""
    return StoredDecoder(limits, keeps_marks=keeps_marks, in_part=in_part, detail=detail)


def with_detail(decoder: RecordDecoder, detail: Detail) -> RecordDecoder:
    """Give a decoder of the stored form with that `detail`. Any other decoder stays as it is."""
    if not isinstance(decoder, StoredDecoder):
        return decoder
    return stored_decoder(decoder.limits, decoder.keeps_marks, decoder._in_part, detail)


def decoded(record: Any, decoder: RecordDecoder) -> Any:
    """Decode a record if it is `Encoded`."""
    return decode(record.data, decoder.decoding) if type(record) is Encoded else record


def bytes_of(records: list[Any]) -> list[bytes] | None:
    """Encode records in stored form. Give None if one has a large tensor, and so needs `load_stored`."""
    large: list[StoredTensor] = []

    def add_blob(tensor: StoredTensor) -> int:
        large.append(tensor)
        return 0

    found = []
    for record in records:
        if type(record) is Encoded:
            found.append(record.data)
        elif is_plain_or_named(record) and not large:
            found.append(encode(record, lower_unchecked, add_blob))
        else:
            return None
    return None if large else found


def load_stored(record: Any, decoder: RecordDecoder, number: int | None = None) -> Any:
    """Turn a record in stored form into what `decoder` would have made of its bytes.

    The record is encoded and decoded again, so the result is right by construction. Large tensors are not
    encoded: each is read from its file, or copied, once. `number` is for errors.
    """
    if decoder.gives_stored_form:
        return record

    def read(stored: StoredTensor, literal: bool) -> Any:
        if stored.is_streamed:
            array = np.asarray(stored.source.origin())
        else:
            array = np.array(stored.array(), order="K" if stored.spec.order else "C")
        return array if literal else wrapped(array, decoder.wrap)

    parts = split_lazily(record, AS_STORED)
    try:
        return _decode_parts(parts, decoder.decoding, read)
    except DecodeError as error:
        error.record = number
        error.offset = None  # which is of bytes that are in no file
        raise


def load_lazily(record: Any, decoder: RecordDecoder, *, read_sparse: bool) -> Any:
    """Turn a record in stored form into what `read_lazily` would have made of its bytes."""
    if decoder.gives_stored_form:
        return record

    def refer_to(stored: StoredTensor, literal: bool) -> Any:
        tensor = stored.source.origin() if stored.is_streamed else reference_to(stored.array())
        return np.asarray(tensor) if literal else with_wrap(cast(TensorRef, tensor), decoder.wrap)

    inline = functools.partial(InlineRef, decoder.wrap)
    decoding = deferring(decoder.decoding, inline, read_now=frozenset({SPARSE} if read_sparse else ()))
    return _decode_parts(split_lazily(record, AS_STORED), decoding, refer_to)


def _decode_parts(parts: Split, decoding: Decoding, make_tensor: Callable[[StoredTensor, bool], Any]) -> Any:
    """Decode a record that has just been encoded. `make_tensor` gives the value for each large tensor."""
    data, tensors = parts

    def fetch(blob: int, spec: BlobSpec, literal: bool) -> Any:
        stored = tensors[blob]
        return stored.data if isinstance(stored, StoredBytes) else make_tensor(stored, literal)

    return decode_with_blobs(data, [tensor.nbytes for tensor in tensors], decoding, fetch)
