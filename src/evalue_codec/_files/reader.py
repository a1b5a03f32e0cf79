"""Reading files: `load` for one record, and `Reader` for many."""

import contextlib
import copy
import functools
import operator
import os
import warnings
from collections.abc import Iterator
from typing import Any, Self, SupportsIndex, overload

from .._adapters.decoding import Framework, decoding_for
from .._adapters.registry import Registry
from .._framing.header import Header, parse_header
from .._framing.splitter import SMALL_FRAME
from .._model.engine import Decoding
from .._model.errors import DecodeError, TruncatedError, UnfinishedWarning, relocate
from .._model.frames import HEADER_SIZE, RECORD
from .._model.limits import Limits
from .chain import Chain
from .directory import Directory, read_directory
from .lazy import read_lazily
from .places import File, StorageOptions, is_url, local_path
from .record import StoredRecord, decode_in_block
from .sections import Maps
from .sources import LocalSource, Source, Stream, open_input
from .streaming import StreamedRecords

UNFINISHED = "the file is unfinished: its writer is still at work, or was stopped"


def load(
    file: File,
    *,
    mmap: bool = False,
    framework: Framework = "numpy",
    limits: Limits | None = None,
    registry: Registry | None = None,
    storage_options: StorageOptions = None,
) -> Any:
    """Read a finished file of exactly one record, and verify its checksums.

    `mmap=True` maps large tensors copy-on-write instead, and leaves their data unverified.
    """
    decoding = decoding_for(framework, limits, registry)
    with contextlib.closing(open_input(file, storage_options)) as source:
        maps = _maps_for(source, mmap)
        if isinstance(source, Stream):
            records = StreamedRecords(source, decoding)
            values = [value for _, value in zip(range(2), records, strict=False)]
            _require_one_record(len(values), records.finished, records.end)
            return values[0]
        chain = Chain(source)
        found = [entry for _, entry in zip(range(2), chain, strict=False)]
        if chain.torn:
            raise chain.torn
        _require_one_record(len(found), chain.finished, source.size)
        return _read(source, *found[0], 0, decoding, maps)


class Reader:
    """The records of a file: `len(r)`, `r[i]`, iteration, and `r.lazy(i)`.

    It sees the records that were there when it was opened. It can be shared by threads, used after a
    fork, and pickled if it was given a path or a URL. A file that cannot seek can only be iterated, once.
    """

    def __init__(
        self,
        file: File,
        *,
        mmap: bool = False,
        framework: Framework = "numpy",
        limits: Limits | None = None,
        registry: Registry | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        path = local_path(file)
        self._name = os.path.abspath(path) if path is not None else str(file) if is_url(file) else None
        options = {"framework": framework, "limits": limits, "registry": registry}
        self._options: dict[str, Any] = {"mmap": mmap, "storage_options": storage_options, **options}
        self._decoding = decoding_for(framework, limits, registry)
        self._input = open_input(file, storage_options)
        try:
            self._maps = _maps_for(self._input, mmap)
            self._open()
        except BaseException:
            self.close()
            raise

    def _open(self) -> None:
        self._records: Directory | StreamedRecords
        if isinstance(self._input, Stream):
            self._records = StreamedRecords(self._input, self._decoding)
            return
        self._records = read_directory(self._input)
        if not self._records.finished and not self._records.damage:
            self._warn_unfinished(stacklevel=4)

    @property
    def finished(self) -> bool:
        """Whether the file ends with an index. Of a stream, that is known only at its end."""
        return self._records.finished

    def __len__(self) -> int:
        _, directory = self._seekable("len()")
        if directory.damage:
            raise copy.copy(directory.damage)
        return len(directory.offsets)

    def __bool__(self) -> bool:
        return True  # or `if reader:` would ask a stream for its length

    @overload
    def __getitem__(self, index: SupportsIndex) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> list[Any]: ...
    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        if isinstance(index, slice):
            numbers = range(len(self))[index]
            adjacent = numbers.step == 1
            return list(
                self._between(numbers.start, numbers.stop) if adjacent else map(self.__getitem__, numbers)
            )
        source, number, offset, size = self._find(index)
        block = source.read(offset, size if size <= SMALL_FRAME else HEADER_SIZE)
        header = _listed_header(block, 0, number, offset, size)
        return _read(source, offset, header, block, 0, number, self._decoding, self._maps)

    def lazy(self, index: SupportsIndex) -> Any:
        """A record in which every dense tensor is a `TensorRef`, and every registered type a `Named`."""
        return read_lazily(self._stored(index), self._decoding)

    def __iter__(self) -> Iterator[Any]:
        """Follow the chain of frames and verify them all, so that a clean end proves the file whole."""
        if isinstance(self._records, StreamedRecords):
            return self._stream(self._records)
        return self._scan(self._seekable("iteration")[0])

    def close(self) -> None:
        """Arrays that were read stay valid, mapped ones too. A caller's file object stays open."""
        self._input.close()
        self._maps = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        if self._name is None or isinstance(self._input, Stream):
            raise TypeError("only a Reader of a path or a URL can be pickled")
        return functools.partial(type(self), **self._options), (self._name,)

    def _scan(self, source: Source) -> Iterator[Any]:
        chain, decoding, maps = Chain(source), self._decoding, self._maps
        for offset, header, block, at in chain:
            if maps is None and at + header.frame_size <= len(block):
                try:
                    value = decode_in_block(header, block, at, decoding)
                except DecodeError as error:
                    relocate(error, offset, chain.records)
                    raise
                yield value
            else:
                yield _read(source, offset, header, block, at, chain.records, decoding, maps)
        if chain.torn and not source.is_being_written():
            raise chain.torn

    def _stream(self, records: StreamedRecords) -> Iterator[Any]:
        yield from records
        if not records.finished:
            self._warn_unfinished(stacklevel=3)

    def _stored(self, index: SupportsIndex) -> StoredRecord:
        source, number, offset, size = self._find(index)
        header = _listed_header(source.read(offset, HEADER_SIZE), 0, number, offset, size)
        return StoredRecord(source, offset, header, number)

    def _between(self, start: int, stop: int) -> Iterator[Any]:
        """A run of records by the index, with the small ones read many at a time."""
        block, block_at = b"", 0
        end = sum(self._find(stop - 1)[2:]) if start < stop else 0
        for source, number, offset, size in map(self._find, range(start, stop)):
            if offset + size > block_at + len(block):
                wanted = min(end - offset, source.piece_size) if size <= SMALL_FRAME else HEADER_SIZE
                block, block_at = source.read(offset, wanted), offset
            header = _listed_header(block, offset - block_at, number, offset, size)
            yield _read(source, offset, header, block, offset - block_at, number, self._decoding, self._maps)

    def _find(self, index: SupportsIndex) -> tuple[Source, int, int, int]:
        """The source, and a record's number, offset and size."""
        source, directory = self._seekable("indexing")
        number = operator.index(index)
        if not 0 <= number < len(directory.offsets):
            if not -len(self) <= number < 0:
                raise IndexError(f"the file has no record {number}: it holds {len(self)}")
            number += len(self)
        return source, number, directory.offsets.item(number), directory.sizes.item(number)

    def _seekable(self, action: str) -> tuple[Source, Directory]:
        if isinstance(self._input, Stream) or isinstance(self._records, StreamedRecords):
            raise TypeError(f"{action} needs a file that can seek; a stream can only be iterated")
        return self._input, self._records

    def _warn_unfinished(self, stacklevel: int) -> None:
        warnings.warn(
            f"{self._name}: {UNFINISHED}" if self._name else UNFINISHED, UnfinishedWarning, stacklevel
        )


def _listed_header(block: bytes, at: int, number: int, offset: int, size: int) -> Header:
    try:
        header = parse_header(block[at : at + HEADER_SIZE])
        if header.kind != RECORD or header.frame_size != size:
            raise DecodeError(f"the index lists a record of {size} bytes here, and the header differs")
    except DecodeError as error:
        relocate(error, offset, number)
        raise
    return header


def _read(
    source: Source,
    offset: int,
    header: Header,
    block: bytes,
    at: int,
    number: int,
    decoding: Decoding,
    maps: Maps | None,
) -> Any:
    """The record at `offset`, whose first bytes are in `block` from `at` on."""
    try:
        if at + header.frame_size <= len(block) and not (maps and header.blob_count):
            return decode_in_block(header, block, at, decoding)
        return StoredRecord(source, offset, header, number).read(decoding, maps)
    except DecodeError as error:
        relocate(error, offset, number)
        raise


def _maps_for(source: Source | Stream, mmap: bool) -> Maps | None:
    if not mmap:
        return None
    if not isinstance(source, LocalSource):
        raise ValueError("mmap=True needs the path of a local file")
    return Maps(source)


def _require_one_record(count: int, finished: bool, end: int) -> None:
    if count > 1:
        raise DecodeError("the file holds more than one record; read it with Reader", 0)
    if not finished:
        advice = f"{UNFINISHED}; Reader gives the records that it has"
        raise TruncatedError(advice if end else "the file is empty", end)
    if not count:
        raise DecodeError("the file holds no record", 0)
