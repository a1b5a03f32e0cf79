"""Reading files: `load` for one record, and `Reader` for many."""

import contextlib
import functools
import os
import warnings
from collections.abc import Iterator
from typing import Any, Self, SupportsIndex, overload

from .._codec.decoding import Framework, decoding_for
from .._codec.registry import Registry
from .._format.errors import DecodeError, TruncatedError, UnfinishedWarning
from .._format.limits import Limits
from .blob_reading import Maps
from .chain import Chain
from .lazy import read_lazily
from .locations import File, StorageOptions, is_url, local_path
from .seeking_reader import IndexedRecords, read_found
from .sources import LocalSource, Source, Stream, open_input
from .stream_reader import StreamedRecords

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
        return read_found(source, found[0], 0, decoding, maps)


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
        decoding = decoding_for(framework, limits, registry)
        self._input = source = open_input(file, storage_options)
        self._records: IndexedRecords | StreamedRecords
        with contextlib.ExitStack() as on_error:
            on_error.callback(source.close)
            maps = _maps_for(source, mmap)
            if isinstance(source, Stream):
                self._records = StreamedRecords(source, decoding)
            else:
                self._records = records = IndexedRecords(source, decoding, maps)
                if not records.finished and not records.directory.damage:
                    self._warn_unfinished()
            on_error.pop_all()

    @property
    def finished(self) -> bool:
        """Whether the file ends with an index. Of a stream, that is known only at its end."""
        return self._records.finished

    def __len__(self) -> int:
        return len(self._indexed())

    def __bool__(self) -> bool:
        return True  # or `if reader:` would ask a stream for its length

    @overload
    def __getitem__(self, index: SupportsIndex) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> list[Any]: ...
    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        records = self._indexed()
        if not isinstance(index, slice):
            return records.read(index)
        wanted = range(len(records))[index]
        return list(
            records.between(wanted.start, wanted.stop) if wanted.step == 1 else map(records.read, wanted)
        )

    def lazy(self, index: SupportsIndex) -> Any:
        """A record in which every dense tensor is a `TensorRef`, and every registered type a `Named`."""
        return read_lazily(self._indexed().stored(index), self._records.decoding)

    def __iter__(self) -> Iterator[Any]:
        """Follow the chain of frames and verify them all, so that a clean end proves the file whole."""
        return self._stream() if isinstance(self._records, StreamedRecords) else iter(self._records)

    def close(self) -> None:
        """Arrays that were read stay valid, mapped ones too. A caller's file object stays open."""
        self._input.close()
        if isinstance(self._records, IndexedRecords):
            self._records.maps = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        if self._name is None or isinstance(self._input, Stream):
            raise TypeError("only a Reader of a path or a URL can be pickled")
        return functools.partial(type(self), **self._options), (self._name,)

    def _stream(self) -> Iterator[Any]:
        yield from self._records
        if not self.finished:
            self._warn_unfinished()

    def _indexed(self) -> IndexedRecords:
        if not isinstance(self._records, IndexedRecords):
            raise TypeError("len() and indexing need a file that can seek; a stream can only be iterated")
        return self._records

    def _warn_unfinished(self) -> None:
        warnings.warn(f"{self._name}: {UNFINISHED}" if self._name else UNFINISHED, UnfinishedWarning, 3)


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
