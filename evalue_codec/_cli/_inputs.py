"""A file named on the command line, in any format, as a sequence of records."""

import functools
import io
import mmap
import os
import sys
from collections.abc import Iterator
from typing import IO, Any

import click

from .. import _convert
from .._codec.codec import dumps
from .._convert import ReadOptions, UserError, bpte, pte
from .._convert._fitting import with_layout
from .._convert.pte import Method
from .._files.directory import runs_from_end
from .._files.lazy import TensorRef
from .._files.opening import open_seekable
from .._files.reader import UNFINISHED
from .._files.seeking_reader import SeekingReader
from .._files.sources import LocalSource, Source
from .._format import frames
from .._format.faults import plural
from .._format.limits import Limits
from .._format.tags import Tag
from .._records.decoder import plain_decoder
from .._records.layout import is_foreign
from .._values.tree import rebuild
from ._terminal import about, progress, say


class Input:
    """The records of a foreign file, all in memory."""

    def __init__(self, name: str, format: str, size: int, records: Any) -> None:
        self.name, self.format, self.size, self._records = name, format, size, records
        self.sources: list[Source] = []  # for a progress bar to follow
        self.finished = True

    def __len__(self) -> int:
        with about(self.name):
            return len(self._records)

    def __iter__(self) -> Iterator[Any]:
        with about(self.name):
            yield from self._records

    def lazy(self, number: int, *, read_sparse: bool = False) -> Any:
        """A record whose tensors may be `TensorRef`s."""
        return self._records[self.checked(number)]

    def read(self, number: int) -> Any:
        return self._records[self.checked(number)]

    def require_whole(self) -> None:
        """Raise if the file ends inside a record, which a count of its records would pass over."""

    def only(self, record: int | None) -> int:
        """The record that --record names, or the only one."""
        if record is None:
            self.require_whole()
        if record is None and len(self) != 1:
            raise UserError(
                f"{self.name} holds {len(self)} records" + "; pick one with --record N" * bool(len(self))
            )
        return self.checked(record or 0)

    def checked(self, number: int) -> int:
        if not -len(self) <= number < len(self):
            raise UserError(f"{self.name} has no record {number}: it holds {plural(len(self), 'record')}")
        return number % len(self)


class EvInput(Input):
    def __init__(self, name: str, source: Source, limits: Limits) -> None:
        self.indexed = SeekingReader(source, plain_decoder(limits))
        super().__init__(name, "ev", source.size, self.indexed)
        self.sources, self.directory = [source], self.indexed.directory
        self.finished, self._lazy = self.directory.finished, functools.lru_cache(1)(self.indexed.lazy)
        if not self.finished and not self.directory.damage:
            say(f"warning: {name}: {UNFINISHED}")

    def lazy(self, number: int, *, read_sparse: bool = False) -> Any:
        with about(self.name):
            return self._lazy(self.checked(number), read_sparse=read_sparse)

    def read(self, number: int) -> Any:
        with about(self.name):
            return self.indexed.read(self.checked(number))

    def require_whole(self) -> None:
        with about(self.name):
            if self.directory.torn and not self.sources[0].is_being_written():
                raise self.directory.torn

    def checked(self, number: int) -> int:
        is_before_any_damage = 0 <= number < len(self.directory.offsets)
        return number if is_before_any_damage else super().checked(number)


def open_records(
    name: str,
    format: str | None = None,
    like: str | None = None,
    record: int | None = None,
    layout: Any = None,
    *,
    format_is_fallback: bool = False,
) -> Input:
    """It stays open until the command ends. `record` also picks among the records of `like`."""
    options = ReadOptions(limits(), None if like is None else _template(like, record, layout))
    if os.path.isdir(name) and (like or format == "bin"):
        with about(name):
            return Input(name, "bin", 0, _convert.module_for("bin").read_folder(name, options))
    source, shown = open_source(name), shown_name(name)
    with about(shown):
        if format is None or format_is_fallback:
            format = _detect(name, source, options, format)
        if format == "ev":
            return EvInput(shown, source, options.limits)
        with progress(f"reading {shown}"):
            return Input(shown, format, source.size, _convert.read(format, _as_file(source), options))


def open_model(name: str | None) -> Method | None:
    """The main method of an ExecuTorch model, if the file is one."""
    if name is None or (source := open_source(name)).read(4, 4) != pte.IDENTIFIER:
        return None
    with about(name), _convert.parsing("pte"):
        return pte.read_method(bytes_of(source))


def _template(like: str, record: int | None, layout: Any) -> Any:
    if model := None if like == "-" else open_model(like):
        if layout:
            raise UserError("the model says how its tensors lie, so leave out --layout")
        return model.output
    example = open_records(like)
    return with_layout(example.read(example.only(record if len(example) != 1 else None)), layout)


def bytes_of(source: Source) -> memoryview:
    if isinstance(source, LocalSource):
        return memoryview(mmap.mmap(source.file.fileno(), source.size, access=mmap.ACCESS_READ))
    return memoryview(source.read(0, source.size))


def open_source(name: str) -> Source:
    """Random access to a file until the command ends. A stream is first copied to a temporary file."""
    if name == "-" and sys.stdin.isatty():
        raise UserError("standard input is a terminal; give a file, or pipe one in")
    with about(shown_name(name)):
        source = open_seekable(sys.stdin.buffer if name == "-" else name)
    click.get_current_context().call_on_close(source.close)
    return source


def shown_name(name: str) -> str:
    return "standard input" if name == "-" else name


def limits() -> Limits:
    found: Limits = click.get_current_context().obj
    return found


def read_tensors(value: Any) -> Any:
    read = functools.cache(TensorRef.read)  # tied tensors are one reference, and stay one array
    return rebuild(lambda leaf: read(leaf) if isinstance(leaf, TensorRef) else leaf, value)


def _as_file(source: Source) -> IO[bytes]:
    if isinstance(source, LocalSource):
        source.file.seek(0)
        return open(source.file.fileno(), "rb", closefd=False)
    return io.BytesIO(source.read(0, source.size))


def _detect(name: str, source: Source, options: ReadOptions, fallback: str | None) -> str:
    start = source.read(0, frames.HEADER_SIZE)
    by_suffix = _convert.SUFFIXES.get(os.path.splitext(name.partition("?")[0])[1].lower())
    if start[4:8] == bpte.IDENTIFIER:
        return "bpte"
    if start[4:8] == pte.IDENTIFIER:
        raise UserError("an ExecuTorch model holds no values; give it as --like")
    if by_suffix in ("bin", None) and options.like is not None and not start.startswith(frames.MAGIC):
        return "bin"
    if not start:
        raise UserError("the file is empty")
    if not is_foreign(start):
        return "ev"
    if by_suffix not in (None, "ev", "bin") and not start.startswith(frames.LFS_POINTER):
        return str(by_suffix)
    if start.startswith(frames.NPY_MAGIC):
        return "npy"
    if start.startswith(frames.ZIP_MAGIC):
        return "pt" if b"data.pkl" in source.read(0, 512) else "npz"
    if fallback or next(runs_from_end(source), None):  # an index, after a first header that is damaged
        return fallback or "ev"
    format, faults = detect_without_magic(source, options) if start[0] <= max(Tag) else (None, [])
    if format is None:
        cause = f"no known magic ({'; '.join(faults)})" if faults else frames.not_ev_file(start).reason
        raise UserError(
            f"{cause}; give --format" + (", or --like for raw bytes" if by_suffix == "bin" else "")
        )
    return format


def detect_without_magic(source: Source, options: ReadOptions) -> tuple[str | None, list[str]]:
    """A bare value or Android's bytes, if only one reading works or both agree; and why the others fail."""
    readings, faults = {}, []
    for format in ("value", "executorch"):
        try:
            readings[format] = dumps(_convert.read(format, _as_file(source), options)[0])
        except UserError as error:
            faults.append(f"as {format}, {error.__cause__}")
    if len(set(readings.values())) > 1:
        raise UserError(
            "a bare value and Android's bytes read differently; give --format value or executorch"
        )
    return next(iter(readings), None), faults
