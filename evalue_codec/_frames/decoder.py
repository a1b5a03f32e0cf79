"""Record frames to values."""

import contextlib
import functools
import operator
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any, TypedDict, Unpack

from .._codec.decoding import decoding_for, deferring, finished, structure_only
from .._codec.frameworks import Framework
from .._codec.registry import AS_STORED, NO_NAMES, Registry
from .._codec.restoring import restore_for
from .._engine import decode
from .._format import frames
from .._format.dtypes import Array
from .._format.engine import Decode, Decoding, Wrap
from .._format.errors import DecodeError
from .._format.faults import no_blobs
from .._format.frames import HEADER_SIZE, UNCOMPRESSED
from .._format.layout import BlobSpec, BytesSpec
from .._format.limits import NO_LIMITS, Limits
from .._format.zstd_frames import expanded_value
from .blobs import Fetch, decode_with_blobs, from_blob
from .frame import BlobBytes, Frame
from .layout import FrameHead
from .packs import Pack
from .small_frames import Listed, Run, decode_record

FindFrame = Callable[[int, Any], Frame]
Around = Callable[..., Any]
"""Calls a function with arguments, as `operator.call` does, and may add to its errors."""


class DecodeOptions(TypedDict, total=False):
    """The options of everything that decodes values. `load` explains each."""

    type: Any
    framework: Framework
    limits: Limits | None
    registry: Registry | None


class RecordDecoder:
    """Turns record frames into values, with one set of options. Any number of threads may share it.

    The core takes small frames that are whole in memory and intact. The rest go the general way, in Python,
    which also finds out what is wrong with a damaged one. Errors name the record and the absolute offset.
    `wrap` is as for `decoding_for`. With `maps_blobs`, `decode` takes a frame's blobs from its `read_blobs`.
    """

    gives_stored_form = False  # as opposed to loaded values
    keeps_marks = True  # those of `exact=True`, which say what type a value is to have
    largest_whole = 1 << 62
    """Bytes. A larger frame is given to `decode` before it has been read."""

    def __init__(
        self, *, wrap: Wrap | None = None, maps_blobs: bool = False, **options: Unpack[DecodeOptions]
    ) -> None:
        self.decoding = decoding_for(**options, wrap=wrap)
        self.maps_blobs = maps_blobs
        self.limits = self.decoding.limits
        self.wrap = self.decoding.wrap
        self.options: dict[str, Any] = {"wrap": wrap, "maps_blobs": maps_blobs, **options}

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(RecordDecoder, **self.options), ()

    @property
    def keeps_plain_values(self) -> bool:
        """Whether built-in values and numpy's tensors come back as they are stored."""
        return self.wrap is None and self.decoding.check is None

    def untyped(self) -> "RecordDecoder":
        """The same decoder with no `type`, as for metadata."""
        options = dict(self.options)
        options.pop("type", None)
        return RecordDecoder(**options)

    def decode(self, frame: Frame) -> Any:
        """The record's value, with every checksum verified."""
        try:
            found = frame.data is not None and decode_record(frame.data, self.decoding, not self.maps_blobs)
            return found[0] if found else self.decode_in_parts(frame)
        except DecodeError as error:
            frame.place.locate(error)
            raise

    def decode_run(self, block: memoryview, in_pack: int = 0) -> Run:
        """Give the small, intact records at the start of `block`. `scan` counts them in a `Position`.

        If the block starts with a pack, the first `in_pack` of its records are left out.
        """
        return Run(block, self.decoding, not self.maps_blobs, in_pack)

    def decode_packed(self, pack: Pack, members: list[int], find: Callable[[int], Frame]) -> list[Any]:
        """Decode the records at these places in a pack. `find` gives one's frame, for the general way."""
        if pack.largest > self.limits.max_record_bytes:
            return [self.decode(find(member)) for member in members]
        decoding = self.decoding
        found: list[Any] = []
        try:
            for member in members:
                found.append(decode(pack[member], decoding, no_blobs))
        except DecodeError as error:
            find(members[len(found)]).place.locate(error)
            raise
        return found

    def listed(self, block: Any, sizes: list[int], find: FindFrame, around: Around = operator.call) -> Listed:
        """The small records that an index says fill `block`, each decoded when it is asked for.

        One that the core cannot finish is decoded inside `around`, from `find(its number, its bytes)`.
        Their bytes have been read, so to copy their blobs costs less than to map them.
        """

        def general(number: int, start: int, error: DecodeError | None) -> Any:
            frame = find(number, memoryview(block)[start : start + sizes[number]])
            if error:
                raise frame.place.locate(error) if error.record is None else error
            return self.decode(frame)

        return Listed(block, sizes, self.decoding, functools.partial(around, general))

    def decode_listed(self, block: Any, sizes: list[int], find: FindFrame) -> list[Any]:
        """Decode all of the records that `listed` gives."""
        return self.listed(block, sizes, find).all()

    def in_part(self) -> "RecordDecoder":
        """The decoder for a caller that needs few of a record's tensors. This one reads them regardless."""
        return self

    def decode_split(self, data: bytes, sizes: Sequence[int], fetch: Fetch) -> Any:
        """The value that `RecordEncoder.split` took apart, whose blobs have these sizes."""
        return decode_with_blobs(data, sizes, self.decoding, fetch)

    def decode_structure(
        self,
        frame: Frame,
        inline: Wrap | None,
        in_blob: Callable[[int, BlobSpec], Any],
        *,
        read_now: frozenset[str],
        rebuilds: bool,
    ) -> Any:
        """The value, with what the two functions return in place of its tensors, whose blobs stay unread.

        Without `rebuilds`, so do those of Bytes.
        """

        def fetch(number: int, spec: BlobSpec, literal: bool) -> Any:
            if not (literal or (rebuilds and isinstance(spec, BytesSpec))):
                return in_blob(number, spec)
            self._check_claims(frame, [number])
            return _made_of(frame.read_blobs([frame.head.blobs[number]])[0], spec, None)

        with frame.place:
            return _decode_head(
                frame.head, deferring(self.decoding, inline, read_now=read_now, rebuilds=rebuilds), fetch
            )

    def finish(self, part: Any, read_leaf: Callable[[Any, Wrap | None], Any]) -> Any:
        """Complete the decoding of a part of what `decode_structure` gave without `rebuilds`."""
        return finished(part, self.decoding, read_leaf)

    def checked(self, value: Any) -> Any:
        """The value as the user's `type`, if there is one."""
        return self.decoding.check(value) if self.decoding.check else value

    def restore_for(self, name: str) -> Callable[[Any], Any] | None:
        """The check that rebuilds the class of that name from its fields, if one is registered so."""
        return restore_for(self.options.get("registry"), name)

    def check_claims(self, frame: Frame, numbers: Iterable[int] | None = None) -> None:
        """Raise if these blobs, or else all of the frame's, would expand to more than the limits allow."""
        with frame.place:
            self._check_claims(frame, numbers)

    def decode_in_parts(self, frame: Frame, engine: Decode | None = None) -> Any:
        """The general way. A blob is checked when the value reaches it, so that an error names its tensor."""
        self._check_claims(frame, None)
        blobs = frame.read_blobs(frame.head.blobs)

        def fetch(number: int, spec: BlobSpec, literal: bool) -> Any:
            return _made_of(blobs[number], spec, None if literal else self.wrap)

        value = _decode_head(frame.head, self.decoding, fetch, engine)
        frame.head.check_tails([blob.tail for blob in blobs])
        return value

    def _check_claims(self, frame: Frame, numbers: Iterable[int] | None) -> None:
        if frame.place.is_packed and frame.header.value_size > self.limits.max_record_bytes:
            raise frames.too_large(
                HEADER_SIZE, "a compressed value claims", frame.header.value_size, self.limits
            )
        blobs = frame.head.blobs if numbers is None else [frame.head.blobs[number] for number in numbers]
        claimed = sum(blob.raw_size for blob in blobs if blob.codec != UNCOMPRESSED)
        by_size = self.limits.max_expansion * frame.header.frame_size if frame.is_in_file else 0
        if claimed > max(self.limits.max_record_bytes, by_size):
            table_at = HEADER_SIZE + frame.header.value_size
            raise frames.too_large(table_at, "compressed blobs claim", claimed, self.limits)


def plain_decoder(limits: Limits | None = None, *, keeps_marks: bool = False) -> RecordDecoder:
    """A decoder for tools that look at any file. It gives numpy arrays, and runs no registered decoder."""
    return RecordDecoder(limits=limits, registry=AS_STORED if keeps_marks else NO_NAMES)


def read_blobs(frame: Frame, numbers: Sequence[int], copied: Container[int] = ()) -> dict[int, Array]:
    """Some blobs' raw bytes, verified. Cores or requests share the work, and an error names its tensor.

    Those that are to be `copied` are verified even if they are mapped.
    """
    with frame.place:
        blobs = frame.read_blobs([frame.head.blobs[number] for number in numbers])
    raw = {}
    for number, blob in zip(numbers, blobs, strict=True):
        try:
            raw[number] = (blob.summed() if number in copied else blob).raw()
        except DecodeError as error:
            raise blame_tensor(frame, number, error) from None
    return raw


def blame_tensor(frame: Frame, number: int, error: DecodeError) -> DecodeError:
    """Give an error in a blob its place, and its tensor's path, by decoding up to the first reference."""

    def fetch(wanted: int, spec: BlobSpec, literal: bool) -> None:
        if wanted == number:
            raise error

    with contextlib.suppress(DecodeError):
        _decode_head(frame.head, structure_only(NO_LIMITS), fetch)
    return frame.place.locate(error)


def _made_of(blob: BlobBytes, spec: BlobSpec, wrap: Wrap | None) -> Any:
    """Bytes are copied out of a map, so they may as well be verified."""
    return from_blob((blob.summed() if isinstance(spec, BytesSpec) else blob).raw(), spec, wrap)


def _decode_head(head: FrameHead, decoding: Decoding, fetch: Fetch, engine: Decode | None = None) -> Any:
    """Decode the value, and make an error's offset count from the frame's start, as those of `fetch` do.

    A place inside a compressed value has no offset of its own, and gets that of the value.
    """
    is_compressed = head.header.is_compressed
    value = expanded_value(head.value, decoding.limits) if is_compressed else head.value
    placed: list[DecodeError] = []

    def fetch_for_engine(number: int, spec: BlobSpec, literal: bool) -> Any:
        try:
            return fetch(number, spec, literal)
        except DecodeError as error:
            if error.offset is not None:
                placed.append(error)
            raise

    sizes = [blob.raw_size for blob in head.blobs]
    try:
        return decode_with_blobs(value, sizes, decoding, fetch_for_engine, engine)
    except DecodeError as error:
        if error not in placed:
            error.offset = HEADER_SIZE + (0 if is_compressed else error.offset or 0)
        raise
