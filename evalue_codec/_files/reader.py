"""`Reader`: the records of a file, a folder or a stream."""

import functools
import operator
import os
import threading
import typing
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Generic, Self, SupportsIndex, Unpack, overload

from .._codec.frameworks import Framework
from .._codec.registry import Registry
from .._engine import Exclusive
from .._format.faults import plural
from .._format.limits import Limits
from .._format.text import human_size
from .._frames.decoder import RecordDecoder
from .._helpers.public import public
from .._paths.wanted import Paths
from .._sources.base import Indexed, Records
from .._sources.file import EvFile
from .._sources.metadata import without_schema
from .._sources.opening import Input, absolute, open_records, query_for, reopenable, several, warn_of_writer
from .._sources.options import Following, Layout, SourceOptions
from .._sources.stored import stored_decoder
from .._storage.locations import StorageOptions, shown_file
from .load import LoadOptions

if TYPE_CHECKING:
    import pyarrow  # type: ignore[import-untyped]
    from typing_extensions import TypeVar

    from .as_table import ReaderTable

    T = TypeVar("T", default=Any)  # so that a plain `Reader` stays a valid annotation
else:
    T = typing.TypeVar("T")


class RecordOptions(LoadOptions, total=False):
    """The keyword options that `Reader` and the datasets share, but for `type`."""

    where: str | Iterable[str] | None
    fields: Paths | None
    drop: Paths | None
    unfinished: bool


class _Options(RecordOptions, total=False):
    follow: bool
    format: str | None
    lossy: bool
    tensor_lists: bool
    like: str | os.PathLike[str] | None
    layout: Layout


@public
class Reader(Generic[T]):
    """The records of one or more files: `len`, `reader[i]`, iteration, `take`, `lazy` and `to_arrow`.

    It sees the records that were there when it was opened.
    Threads can share it, it works after a fork, and it can be pickled unless it was given a file object.
    A file that cannot seek, such as a pipe, can only be iterated, once.

    Args:
        file: A path, a folder, a glob, a URL, a list of those, or a binary file object. As for `load`, a
            file's name chooses its format. The records of several files are numbered in one sequence.
        where: A condition, such as `"status == 500 and nonfinite(logits)"`. Only the records that meet it
            count, also for `len` and indexing. `numbers` says which those are.
        fields: Keep only these paths, such as `["id", "user.id"]`. No other part's large tensors are read.
        drop: Remove these paths.
        unfinished: Give the complete records of a file that has no index at its end, as a crash leaves it.
        follow: Go on with each record that is added to a local .ev file, folder or glob. Iterating then
            ends only when the Reader is closed.
        tensor_lists: In Parquet and Arrow, read each list of numbers as a tensor. In `to_arrow`, make a
            list of each tensor that has one dim.
        like, layout: For raw bytes: a file whose tensors have their dtypes and shapes, and how they lie.
        type, format, lossy, mmap, framework, limits, registry, storage_options: As for `load`.

    Raises:
        TruncatedError: A file is unfinished, and no writer is at work on it. A pipe raises at its end.
        DecodeError: A file is not of its format. Reading a damaged record raises one too.
        PathError: No record has a path of `where`, `fields` or `drop`. A path in the last two may end in
            `?`, and then need not be in any record.

    >>> with ev.Writer("rows.ev") as writer:
    ...     for number in range(4):
    ...         writer.write({"id": number, "image": np.zeros((64, 64))})
    >>> with ev.Reader("rows.ev", where="id > 0", fields=["id"]) as reader:
    ...     len(reader), reader[-1], reader.take([1, 0])
    (3, {'id': 3}, [{'id': 2}, {'id': 1}])
    """

    @overload
    def __init__(self, file: Input, *, type: type[T], **options: Unpack[_Options]) -> None: ...
    @overload
    def __init__(
        self: "Reader[Any]", file: Input, *, type: Any = ..., **options: Unpack[_Options]
    ) -> None: ...
    def __init__(
        self,
        file: Input,
        *,
        type: Any = None,
        where: str | Iterable[str] | None = None,
        fields: Paths | None = None,
        drop: Paths | None = None,
        unfinished: bool = False,
        follow: bool = False,
        format: str | None = None,
        lossy: bool = False,
        tensor_lists: bool = False,
        like: str | os.PathLike[str] | None = None,
        layout: Layout = None,
        mmap: bool = False,
        framework: Framework = "numpy",
        limits: Limits | None = None,
        registry: Registry | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        paths = {"where": several(where), "fields": several(fields), "drop": several(drop)}
        decoding: dict[str, Any] = {
            "type": type,
            "framework": framework,
            "limits": limits,
            "registry": registry,
        }
        finding: dict[str, Any] = {
            "format": format,
            "unfinished": unfinished,
            "lossy": lossy,
            "tensor_lists": tensor_lists,
            "like": None if like is None else os.fsdecode(like),
            "layout": layout,
            "storage_options": storage_options,
        }
        self._options = {"mmap": mmap, **paths, **decoding, **finding}
        file, self._reopened = reopenable(file)
        self._given = file
        source = SourceOptions(keeps_indexes=True, follow=Following() if follow else None, **finding)
        query = query_for(**paths)
        self._has_condition = query is not None and query.chooses
        self._lock = threading.Lock()
        self._is_closed = False
        self._follows = follow
        self._loop: Iterator[T] | None = None  # of a stream: the one iterator that all loops share
        self._is_taken_by_job = False  # whether a job such as `convert` has read from a stream
        self._table: ReaderTable | None = None
        self._table_lock = threading.Lock()
        self._opened = self._records = open_records(
            file, RecordDecoder(maps_blobs=mmap, **decoding), source, query
        )
        self._indexed = self._records if isinstance(self._records, Indexed) else None
        self._files: list[Any] = [file] if self._reopened is None else list(map(absolute, self._opened.paths))
        try:
            for live in () if unfinished else self._records.unfinished_files():
                warn_of_writer(live, 3)
        except BaseException:  # as where warnings are errors
            self.close()
            raise

    @property
    def finished(self) -> bool:
        """Whether every file ends with an index. Of a pipe, that is known only at its end."""
        return self._records.is_finished or self._best().is_finished

    @property
    def metadata(self) -> dict[str, Any]:
        """What its writers gave as `metadata`, in a new dict. Where several gave one key, the last wins.

        Of several files, it has the entries that all of them share. Of a pipe, it is what has come so far,
        which includes all that precedes the first record.
        """
        return without_schema(self._best().metadata)

    @property
    def paths(self) -> list[str]:
        """Its files, in order."""
        return list(self._records.paths) if self._reopened is not None else []

    @property
    def numbers(self) -> Sequence[int]:
        """For each of its records, the number that it has without `where`, and that the command shows."""
        return self._random_access().chosen(None)

    def __len__(self) -> int:
        return len(self.numbers if self._has_condition else self._random_access())

    def __bool__(self) -> bool:
        return True  # or `if reader:` would ask a stream for its length

    @overload
    def __getitem__(self, index: SupportsIndex) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        records = self._indexed if self._indexed is not None else self._random_access()
        if not isinstance(index, slice):
            return records.read(self._number(index) if self._has_condition else index)
        wanted = self.numbers[index]
        is_run = isinstance(wanted, range) and wanted.step == 1
        return list(records.at(wanted)) if is_run else records.take(wanted)

    def take(self, indices: Iterable[SupportsIndex]) -> list[T]:
        """Read several records, and return them in the order of `indices`.

        An index may be negative or occur twice. One that is out of range is an `IndexError`.
        """
        return self._random_access().take(map(self._number, indices) if self._has_condition else indices)

    def lazy(self, index: SupportsIndex) -> Any:
        """Read a record in which every dense tensor is a `TensorRef`, with no check of `type`.

        What needs real tensors, such as a registered type or an image, stays a `Named`.
        """
        records = self._random_access()
        number = self._number(index) if self._has_condition else records.number(index)
        return records.lazy(number, read_sparse=True)

    def __iter__(self) -> Iterator[T]:
        """Give each record. All frames are verified, so a clean end proves the files whole.

        After an exception, the iterator raises at every step. The iterator of a .ev pipe goes on instead if
        it has certainly lost nothing, as after an alarm while it was waiting for bytes.
        """
        if not self._records.can_be_indexed:
            return self._loop_over_stream()
        return Exclusive(self._records.values() if self._indexed is not None else self._decompressed())

    def to_arrow(self) -> "pyarrow.Table":
        """Read all records into a `pyarrow.Table`, with a row for each record and a column for each key.

        Times, UUIDs, decimals and tensors get Arrow's own types, and a missing key is a null. Each value
        stays equal to what it was. Values that cannot share a type so are kept as .ev bytes, with a warning.
        The table is made from what is stored, so `type`, `framework` and `registry` do not apply.

        Raises:
            ValueError: The Reader follows a log, or is of a stream that has been iterated.
        """
        return self._as_table().whole()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Give the rows of `to_arrow` to DuckDB, polars or any other consumer of Arrow, in bounded memory.

        The first call reads all records to find the schema, and copies a pipe to a temporary file. Each
        stream has the same rows, and any thread may read it.
        """
        return self._as_table().stream().__arrow_c_stream__(requested_schema)

    def close(self) -> None:
        """Close the files, but not a file object of the caller's. Arrays stay valid, mapped ones too."""
        self._is_closed = True
        table, self._table = self._table, None
        if table is not None:
            table.close()
        self._opened.close()
        if self._records is not self._opened:
            self._records.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        facts = [
            plural(len(self._given), "name") if isinstance(self._given, list) else shown_file(self._given)
        ]
        if self._indexed is not None:
            facts += _facts_of(self._indexed)
        if self._has_condition:
            facts.append(f"where {' and '.join(map(repr, self._options['where']))}")
        if self._is_closed:
            facts.append("closed")
        return f"<Reader {', '.join(facts)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        if self._reopened is None or not isinstance(self._opened, Indexed):
            raise TypeError("only a Reader of a path or a URL can be pickled, and not one that follows it")
        return functools.partial(type(self), **self._options), (self._reopened,)

    def _loop_over_stream(self) -> Iterator[T]:
        if self._is_taken_by_job:
            raise self._read_only_once()
        if self._is_closed and not self._follows:  # for a followed log, closing is the usual end
            raise ValueError("the Reader is closed")
        with self._lock:
            self._loop = self._loop or self._records.values()
        return self._loop

    def _decompressed(self) -> Iterator[Any]:
        """The source is chosen at the first record, since `list` asks for the length after the iterator."""
        yield from self._records.values()

    def _as_table(self) -> "ReaderTable":
        from .as_table import ReaderTable

        with self._table_lock:
            if self._is_closed:
                raise ValueError("the Reader is closed")
            if self._table is None:
                records = self._stored_records(needs_index=self._records.can_be_indexed)
                self._table = ReaderTable(records, tensor_lists=self._options["tensor_lists"])
            return self._table

    def _stored_records(self, *, needs_index: bool) -> Records:
        records = self._random_access() if needs_index else self._records
        if self._follows:
            raise ValueError("a Reader with follow=True has no last record; open one without it")
        return self._unread_records().with_decoder(stored_decoder(records.decoder.limits))

    def _unread_records(self) -> Records:
        """Refuse a stream that has been read from, since an answer about its rest would pass for all."""
        if not self._records.can_be_indexed:
            if self._is_taken_by_job or self._loop is not None:
                raise self._read_only_once()
            self._is_taken_by_job = True
        return self._records

    def _read_only_once(self) -> ValueError:
        return ValueError(f"{self._records.name} is a stream, and can be read only once")

    def _best(self) -> Records:
        """A compressed file object can tell of its end too, from a copy."""
        return self._random_access() if self._records.can_be_indexed else self._records

    def _random_access(self) -> Indexed:
        if self._indexed is None:
            with self._lock:
                if self._indexed is None:  # or else another thread has made the copy meanwhile
                    self._records = self._indexed = self._records.indexed()
        return self._indexed

    def _number(self, index: SupportsIndex) -> int:
        numbers = self.numbers
        if not -len(numbers) <= operator.index(index) < len(numbers):
            raise IndexError(f"there is no record {index}: {len(numbers)} meet the condition")
        return numbers[operator.index(index)]


def _facts_of(records: Indexed) -> list[str]:
    """Describe the files without reading any record. Another format may have to be read to be counted."""
    facts = [plural(records.reachable(), "record")] if records.has_frames else [records.format]
    facts.append(human_size(records.size))
    if isinstance(records, EvFile) and records.table.damage:
        facts.append("damaged")
    elif not records.is_finished:
        facts.append("unfinished")
    return facts
