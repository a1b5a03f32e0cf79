"""Finding and naming the files of a dataset."""

import contextlib
import glob
import itertools
import os
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

from .._files import reader as reading
from .._files.locations import StorageOptions, local_path, remote
from .._files.reader import Reader
from .._files.seeking_reader import SeekingReader
from .._files.sources import open_seekable
from .._records.decoder import RecordDecoder

Pattern: TypeAlias = str | os.PathLike[str]
Files: TypeAlias = Pattern | Iterable[Pattern]


class ReadOptions(reading.ReadOptions, total=False):
    """The keyword options of `Reader`."""

    type: Any


class Shards:
    """Files, with their records numbered in one sequence."""

    def __init__(self, files: Files, options: ReadOptions) -> None:
        self.paths, self.options = find_files(files, options.get("storage_options")), options
        self.counts = []
        for path in self.paths:
            with Reader(path, **options) as reader:
                self.counts.append(len(reader))
        self.starts = list(itertools.accumulate(self.counts, initial=0))


def find_files(files: Files, storage_options: StorageOptions) -> list[str]:
    """Expand globs and folders, each in sorted order."""
    patterns = [files] if isinstance(files, str | os.PathLike) else files
    return [path for pattern in patterns for path in _expand(os.fspath(pattern), storage_options)]


def _expand(pattern: str, storage_options: StorageOptions) -> list[str]:
    path = local_path(pattern)
    if path is None and "*" not in pattern:
        return [pattern]
    if path is None:
        filesystem, within = remote(pattern, storage_options)
        found = [filesystem.unstrip_protocol(name) for name in filesystem.glob(within)]
    elif os.path.isfile(path):
        found = [os.path.abspath(path)]
    else:
        path = os.path.join(glob.escape(path), "*.ev") if os.path.isdir(path) else path
        found = list(map(os.path.abspath, glob.glob(path, recursive=True)))
    if not found:
        raise FileNotFoundError(f"no file matches {pattern}")
    return sorted(found)


def shard_names(pattern: Pattern) -> Iterator[str]:
    """`pattern` with its `*` replaced by 00000, 00001 and so on. A local folder is created."""
    text = os.fspath(pattern)
    if os.path.basename(text).count("*") != 1:
        raise ValueError(f"the file name needs one * for the shard's number, as in train-*.ev: {text}")
    if (path := local_path(text)) is not None:
        text = os.path.abspath(path)
        os.makedirs(os.path.dirname(text), exist_ok=True)
    before, _, after = text.rpartition("*")
    return (f"{before}{number:05}{after}" for number in itertools.count())


def open_shard(path: str, options: ReadOptions) -> SeekingReader:
    decoding: Any = {
        name: value for name, value in options.items() if name not in ("mmap", "storage_options")
    }
    decoder = RecordDecoder(maps_blobs=options.get("mmap", False), **decoding)
    return SeekingReader(open_seekable(path, options.get("storage_options")), decoder)


def read_range(path: str, start: int, stop: int, options: ReadOptions) -> Iterator[Any]:
    with contextlib.closing(open_shard(path, options)) as records:
        yield from records.between(start, stop)
