"""Opens one file or stream, or a folder that holds one value, as records."""

import contextlib
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .._format.errors import FormatError
from .._format.frames import HEADER_SIZE
from .._format.limits import NO_LIMITS
from .._frames.decoder import RecordDecoder
from .._storage.finding import folder_entries
from .._storage.locations import File, local_path, promise_of, without_secrets
from .._storage.opening import open_input
from .._storage.sources import Source
from .._storage.streams import Stream
from .base import Indexed, Records, about
from .detecting import compression_of, detect, is_plainly_ev, other_look, streaming_format
from .file import EvFile
from .options import SourceOptions

if TYPE_CHECKING:
    from .._convert.options import ForeignOptions

_LONGEST_COMPRESSION_MAGIC = 4

# The modules for streams and for other formats are imported when they are needed, to keep start-up short.


def name_of(file: File) -> str | None:
    """A file's name with no secrets in it, or None for a file object."""
    return without_secrets(os.fsdecode(file)) if isinstance(file, str | os.PathLike) else None


def shown_name(file: File) -> str:
    if file is getattr(sys.stdin, "buffer", None):
        return "standard input"
    return name_of(file) or "the file"


def open_file(file: File, decoder: RecordDecoder, options: SourceOptions) -> Records:
    """Open a file of any format. Whether it is finished is for the caller to check."""
    name = name_of(file)
    shown = name or shown_name(file)
    with about(shown):
        is_ev = is_plainly_ev(name, options)
        opened = open_input(file, options.storage_options)
        try:
            if isinstance(opened, Source):
                return records_in(opened, name, shown, decoder, options)
            return _from_stream(opened, name, shown, decoder, options, is_ev=is_ev)
        except BaseException:
            opened.close()
            raise


def records_in(
    source: Source, name: str | None, shown: str, decoder: RecordDecoder, options: SourceOptions
) -> Indexed:
    """Give the records of a file that can seek."""
    source.name = shown
    if is_plainly_ev(name, options):
        return EvFile(shown, source, decoder)
    format = detect(name, source, options, lambda format: _read_as(format, source, decoder, options)[0])
    if format == "ev":
        return EvFile(shown, source, decoder)
    from .foreign import Foreign, reading

    start = source.read(0, HEADER_SIZE)
    compression = compression_of(name, start, format)
    try:
        with reading(shown):
            records = _read_as(format, source, decoder, options, compression)
    except FormatError as error:
        error.reason += "" if compression else other_look(start, format)
        raise
    return Foreign(shown, format, records, decoder, [source])


def open_value_folder(folder: str, decoder: RecordDecoder, options: SourceOptions) -> Indexed | None:
    """Open a model from the Hub, a checkpoint of many ranks or raw files. Give None for any other folder."""
    shown = without_secrets(folder)
    is_raw = os.path.isdir(folder) and (options.format == "bin" or options.like)
    if not is_raw and _has_only_shards(folder_entries(folder, options.storage_options)):
        return None
    from .._convert import bin, folders
    from .foreign import Foreign, reading

    foreign_options = _foreign_options(decoder, options)
    sources: list[Source] = []

    def opened(source: Source) -> Source:
        sources.append(source)
        return source

    with reading(shown):
        if is_raw:
            return Foreign(shown, "bin", bin.read_folder(folder, foreign_options), decoder, [])
        found = folders.open_folder(
            folder, foreign_options, options.storage_options, rank=options.rank, opened=opened
        )
    if found is None:
        return None
    records = Foreign(shown, found.format, [found.value], decoder, sources)
    records.paths = found.paths
    records.stored_metadata = found.metadata
    records.known_size = sum(map(os.path.getsize, found.paths)) if local_path(folder) else 0
    return records


def _has_only_shards(entries: list[str]) -> bool:
    """This spares the usual folder the import of `_convert/`."""
    return bool(entries) and all(entry.endswith(".ev") for entry in entries) and "manifest.ev" not in entries


def _from_stream(
    stream: Stream,
    name: str | None,
    shown: str,
    decoder: RecordDecoder,
    options: SourceOptions,
    *,
    is_ev: bool,
) -> Records:
    stream.before_waiting = options.before_waiting or stream.before_waiting
    format = None
    if not (options.needs_index or options.like):
        format = "ev" if is_ev else streaming_format(name, _start_of(stream, name), options)
    if format is None:
        with contextlib.closing(stream):
            return records_in(stream.copied(), name, shown, decoder, options)
    if format == "ev":
        from .stream import EvStream

        # A stream's claim is limited since it takes memory, and a tool keeps large frames on the disk.
        limits = NO_LIMITS if stream.has_end or decoder.gives_stored_form else decoder.limits
        return EvStream(shown, stream, decoder, limits, unfinished=options.unfinished)
    from .foreign import ForeignStream

    compression = compression_of(name, _start_of(stream, name), format)
    foreign_options = _foreign_options(decoder, options)._replace(compression=compression)
    return ForeignStream(shown, format, stream, decoder, foreign_options, unfinished=options.unfinished)


def _start_of(stream: Stream, name: str | None) -> bytes:
    """Give the first bytes that have arrived. A record of text may be short, so this waits for few."""
    return bytes(stream.peek(_LONGEST_COMPRESSION_MAGIC if promise_of(name).wrapper else 1)[:HEADER_SIZE])


def _read_as(
    format: str,
    source: Source,
    decoder: RecordDecoder,
    options: SourceOptions,
    compression: str | None = None,
) -> Sequence[Any]:
    from .._convert.formats import read

    return read(format, source, _foreign_options(decoder, options)._replace(compression=compression))


def _foreign_options(decoder: RecordDecoder, options: SourceOptions) -> "ForeignOptions":
    from .._convert.options import ForeignOptions
    from .models import says_layout

    if decoder.maps_blobs:
        raise ValueError("mmap=True is for .ev files")
    return ForeignOptions(
        decoder.limits,
        like=options.template,
        lossy=options.lossy,
        tensor_lists=options.tensor_lists,
        is_layout_known=options.like is not None and says_layout(options.like, options.layout),
        keeps_marks=decoder.keeps_marks,
        allows_pickle=options.guesses_format or options.format == "pt",
    )
