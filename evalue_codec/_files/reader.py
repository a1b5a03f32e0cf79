"""Reading files: `load` for one record, and `Reader` for many."""

import contextlib
import functools
import itertools
import os
import threading
import typing
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Generic, Self, SupportsIndex, TypedDict, Unpack, overload

from .._codec.decoding import Framework
from .._codec.registry import Registry
from .._format.errors import ChecksumError, DecodeError, TruncatedError
from .._format.faults import plural
from .._format.limits import Limits
from .._format.text import human_size
from .._frames.decoder import RecordDecoder, plain_decoder
from .._frames.position import Position
from .._helpers.public import public
from .._log.blob_reading import Maps, maps_for
from .._log.chain import Chain
from .._log.file_frame import FileFrame
from .._log.unfinished import accepted_table, warn_of_writer
from .._paths.fields import record_decoder
from .._paths.parse import parse_path
from .._paths.selecting import Selection
from .._paths.wanted import Paths
from .._storage.locations import File, StorageOptions, is_url, local_path, shown_file
from .._storage.opening import open_input, open_seekable
from .._storage.sources import CompressedFile, Source, Stream
from .seeking_reader import SeekingReader
from .stream_reader import StreamReader

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    T = TypeVar("T", default=Any)  # so that a plain `Reader` stays a valid annotation
else:
    T = typing.TypeVar("T")

UNFINISHED = "the file is unfinished: it was cut short, or its writer was stopped or is still at work"


class LoadOptions(TypedDict, total=False):
    """The keyword options of `load`, but `type` and `select`."""

    mmap: bool
    framework: Framework
    limits: Limits | None
    registry: Registry | None
    storage_options: StorageOptions


class ReaderOptions(LoadOptions, total=False):
    """The keyword options of `Reader`, but `type`."""

    fields: Paths | None
    unfinished: bool


@overload
def load(file: File, *, type: type[T], select: str | None = ..., **options: Unpack[LoadOptions]) -> T: ...
@overload
def load(file: File, *, type: Any = ..., select: str | None = ..., **options: Unpack[LoadOptions]) -> Any: ...
@public
def load(
    file: File,
    *,
    type: Any = None,
    select: str | None = None,
    mmap: bool = False,
    framework: Framework = "numpy",
    limits: Limits | None = None,
    registry: Registry | None = None,
    storage_options: StorageOptions = None,
) -> Any:
    """Read the value that `save` wrote, and verify its checksums.

    Args:
        file: A path, a URL or a binary file object. It must be finished, and hold exactly one record.
        type: An annotation, such as a dataclass or `list[int]`. The value is checked, and returned as that.
        select: A path, such as `"model"`, `"batches[*].labels"` or `"w[3, 10:20]"`. Only that part is read.
        mmap: Map large tensors copy-on-write from a local path, and leave their data unverified.
        framework: What tensors come back as: "numpy", "torch" or "jax".
        limits: Bounds on what the bytes may ask for.
        registry: The registered types to rebuild, in place of those of `register`.
        storage_options: Passed to fsspec for a URL.

    Raises:
        DecodeError: The file is damaged, cut short or not a .ev file, or it holds several records.
        ValidationError: The value is not of that `type`. The error has the path.
        PathError: The value has nothing at `select`.

    >>> ev.save({"model": {"bias": np.ones(2)}, "step": 7}, "checkpoint.ev")
    >>> ev.load("checkpoint.ev", select="model")
    {'bias': array([1., 1.])}
    """
    decoder = RecordDecoder(maps_blobs=mmap, type=type, framework=framework, limits=limits, registry=registry)
    open_file = open_input if select is None else open_seekable
    with contextlib.closing(open_file(file, storage_options)) as source:
        if isinstance(source, Stream):
            records = StreamReader(source, decoder, unfinished=True)  # which is checked below
            values = list(itertools.islice(records, 2))
            _require_one_record(records.position)
            return values[0]
        frame = only_record(source, maps_for(source, decoder), whole=select is None)
        if select is None:
            return decoder.decode(frame)
        selection = Selection(frame, decoder)
        steps = parse_path(select)
        return selection.checked(selection.value_at(steps), steps)


def only_record(source: Source, maps: Maps | None = None, *, whole: bool = False) -> FileFrame:
    chain = Chain(source, maps)
    frame = chain.next_record(whole=whole)
    try:
        chain.next_record()  # which passes the index, or meets a second record
    except ChecksumError:
        for error in frame.damage() if frame else ():  # which says more than that the index does not fit
            raise error from None
        raise
    if chain.torn:
        raise chain.torn
    _require_one_record(chain.position)
    assert frame
    return frame


@public
class Reader(Generic[T]):
    """The records of a file: `len(reader)`, `reader[i]`, iteration, `take` and `lazy`.

    It sees the records that were there when it was opened.
    Threads can share it, it works after a fork, and it can be pickled if it was given a path or a URL.
    A file that cannot seek, such as a pipe, can only be iterated, once.

    Args:
        file, type, mmap, framework, limits, registry, storage_options: As for `load`.
        fields: Give only these keys of each record. The other keys' large tensors are not read.
        unfinished: Give the complete records of a file that has no index at its end, as a crash leaves it.

    Raises:
        TruncatedError: The file is unfinished, and no writer is at work on it. A pipe raises at its end.
        DecodeError: It is not a .ev file. Reading a damaged record raises one too.
        PathError: A record that is read lacks one of the `fields`.

    >>> with ev.Writer("rows.ev") as writer:
    ...     for number in range(3):
    ...         writer.write({"id": number, "image": np.zeros((64, 64))})
    >>> with ev.Reader("rows.ev", fields=["id"]) as reader:
    ...     len(reader), reader[-1], reader.take([1, 0])
    (3, {'id': 2}, [{'id': 1}, {'id': 0}])
    """

    @overload
    def __init__(self, file: File, *, type: type[T], **options: Unpack[ReaderOptions]) -> None: ...
    @overload
    def __init__(
        self: "Reader[Any]", file: File, *, type: Any = ..., **options: Unpack[ReaderOptions]
    ) -> None: ...
    def __init__(
        self,
        file: File,
        *,
        type: Any = None,
        fields: Paths | None = None,
        unfinished: bool = False,
        mmap: bool = False,
        framework: Framework = "numpy",
        limits: Limits | None = None,
        registry: Registry | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        options: dict[str, Any] = {
            "type": type,
            "fields": fields if isinstance(fields, str | None) else tuple(fields),
            "framework": framework,
            "limits": limits,
            "registry": registry,
        }
        self._options: dict[str, Any] = {"mmap": mmap, "storage_options": storage_options, **options}
        self._options["unfinished"] = self._may_be_unfinished = unfinished
        self._decoder = record_decoder(mmap=mmap, **options)
        self._lock = threading.Lock()
        self._name = _name_for_reopening(file)
        self._shown = shown_file(file)
        self._is_closed = False
        self._seeking: SeekingReader | None = None
        self._input = source = open_input(file, storage_options)
        try:
            if isinstance(source, Stream):
                self._stream = StreamReader(source, self._decoder, unfinished=unfinished)
            else:
                self._start_seeking(source)
        except BaseException:
            source.close()
            raise

    @property
    def finished(self) -> bool:
        """Whether the file ends with an index. Of a pipe, that is known only at its end."""
        if self._seeking is None and (self._stream.has_ended or not isinstance(self._input, CompressedFile)):
            return self._stream.position.finished
        return self._indexed().table.finished

    @property
    def metadata(self) -> dict[str, Any]:
        """What its writers gave as `metadata`, in a new dict. Where several gave one key, the last wins.

        Of a pipe, it is what has come so far, which includes all that precedes the first record.
        """
        if self._seeking is None and not isinstance(self._input, CompressedFile):
            return self._stream.metadata()
        return self._indexed().metadata

    def __len__(self) -> int:
        return len(self._indexed())

    def __bool__(self) -> bool:
        return True  # or `if reader:` would ask a stream for its length

    @overload
    def __getitem__(self, index: SupportsIndex) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        records = self._indexed()
        if not isinstance(index, slice):
            return records.read(index)
        wanted = range(len(records))[index]
        return list(records.between(wanted.start, wanted.stop)) if wanted.step == 1 else records.take(wanted)

    def take(self, indices: Iterable[SupportsIndex]) -> list[T]:
        """Read several records, and return them in the order of `indices`.

        An index may be negative or occur twice. One that is out of range is an `IndexError`.
        """
        return self._indexed().take(indices)

    def lazy(self, index: SupportsIndex) -> Any:
        """A record in which every dense tensor is a `TensorRef`, with no check of its `type`.

        What needs real tensors, such as a registered type or an image, stays a `Named`.
        """
        return self._indexed().lazy(index)

    def __iter__(self) -> Iterator[T]:
        """Follow the chain of frames and verify them all, so that a clean end proves the file whole."""
        return self._streamed() if self._seeking is None else iter(self._seeking)

    def close(self) -> None:
        """Close the file, unless it is the caller's object. Arrays stay valid, mapped ones too."""
        self._is_closed = True
        self._input.close()
        if self._seeking is not None:
            self._seeking.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        facts = [self._shown]
        if self._seeking is not None:
            table = self._seeking.table
            facts += [plural(len(table.offsets), "record"), human_size(self._seeking.source.size)]
            if table.damage or not table.finished:
                facts.append("damaged" if table.damage else "unfinished")
        if self._is_closed:
            facts.append("closed")
        return f"<Reader {', '.join(facts)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        if self._name is None or isinstance(self._input, Stream):
            raise TypeError("only a Reader of a path or a URL can be pickled")
        return functools.partial(type(self), **self._options), (self._name,)

    def _streamed(self) -> Iterator[Any]:
        if self._seeking is not None:  # `list` may ask for the length after the iterator
            yield from self._seeking
            return
        if isinstance(self._input, CompressedFile):
            again = self._input.from_start()
            self._stream = StreamReader(again, self._decoder, unfinished=self._may_be_unfinished)
        yield from self._stream

    def _indexed(self) -> SeekingReader:
        if self._seeking is not None:
            return self._seeking
        if not isinstance(self._input, CompressedFile):
            raise TypeError("len() and indexing need a file that can seek; a stream can only be iterated")
        with self._lock:
            if self._seeking is None:  # or else another thread has made the copy meanwhile
                return self._start_seeking(self._input.from_start().copied())
            return self._seeking

    def _start_seeking(self, source: Source) -> SeekingReader:
        table = accepted_table(source, unfinished=self._may_be_unfinished)
        if not (table.finished or table.damage or self._may_be_unfinished):
            warn_of_writer(self._name, 4)
        self._seeking = SeekingReader(source, self._decoder, table)
        return self._seeking


def as_stored(reader: Reader[Any]) -> tuple[str | None, SeekingReader]:
    """The name of its file, and its records as plain values, whatever its options are."""
    records = reader._indexed()
    return reader._name, SeekingReader(
        records.source, plain_decoder(reader._options["limits"]), records.table
    )


def _name_for_reopening(file: File) -> str | None:
    path = local_path(file)
    if path is not None:
        return os.path.abspath(path)
    return str(file) if is_url(file) else None


def _require_one_record(position: Position) -> None:
    if position.records > 1:
        raise DecodeError("the file holds more than one record; read it with Reader", 0)
    if not position.finished:
        advice = f"{UNFINISHED}; Reader(unfinished=True) gives the records that it has"
        raise TruncatedError(advice if position.offset else "the file is empty", position.offset)
    if not position.records:
        raise DecodeError("the file holds no record", 0)
