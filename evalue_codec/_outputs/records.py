"""Writes records in stored form to one file of any format."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import IO, TYPE_CHECKING, Any

from .._convert.formats import module_for
from .._convert.losses import write_checked
from .._file_formats import CONVERTED
from .._frames.encoder import RecordEncoder
from .._lazy.in_pieces import for_encoding
from .._log.saving import MetadataFrame, Unencoded, save_frames
from .._sources.metadata import Metadata, Section, Span, differing_keys
from .._storage.pending import wait_for_saves
from .targets import Destination, about_output

if TYPE_CHECKING:
    from .._convert.tables.table import Pieces
    from .._text.writing import Abridge

Passes = Callable[[], Iterator[Section]]
"""Each call gives the records again. A format that has one place for metadata takes the first section's."""


def one_section(records: Iterable[Any], metadata: Metadata | None = None) -> Iterator[Section]:
    yield Section(Span(0, metadata or {}, ""), iter(records))


def write_records(sections: Passes, output: Destination) -> None:
    """Write the records, and note what the format cannot hold. It may leave out their metadata silently."""
    if output.format == "ev":
        _write_ev(sections(), output)
        return
    with output.opened() as file:
        if output.format == "evt":
            write_text(
                (one._replace(records=flushing(one.records, file, output)) for one in sections()), file
            )
        else:
            _write_other(sections, file, output)


def flushing(records: Iterable[Any], file: IO[bytes], output: Destination) -> Iterator[Any]:
    """For a live output, flush what was written for each record before the next one is waited for."""
    return _each_flushed(records, file) if output.is_live else iter(records)


def write_text(sections: Iterable[Section], file: IO[bytes], abridge: "Abridge | None" = None) -> None:
    from .._text.writing import HEADER, write_metadata, write_record

    file.write(HEADER)
    for entries, records in _with_new_entries(sections):
        write_metadata(entries, file, abridge)
        for record in records:
            write_record(record, file, abridge)


def _each_flushed(records: Iterable[Any], file: IO[bytes]) -> Iterator[Any]:
    for record in records:
        yield record
        file.flush()


def _with_new_entries(sections: Iterable[Section]) -> Iterator[tuple[Metadata, Iterator[Any]]]:
    """Give each section's records, with the entries of its metadata that the section before did not have."""
    before = Span(0, {}, "")
    for span, records in sections:
        changed = set(differing_keys([before, span]))
        yield {key: value for key, value in span.metadata.items() if key in changed}, records
        before = span


def _write_ev(sections: Iterable[Section], output: Destination) -> None:
    is_replaced = isinstance(output.target, str) and not output.is_live
    opened = contextlib.nullcontext(output.target) if is_replaced else output.opened()
    with about_output(output.target), opened as target:
        wait_for_saves(target)
        frames = _frames(sections, RecordEncoder(compress=output.compress, of_a_log=True))
        may_be_awaited = output.compress is not None and not is_replaced
        save_frames(frames, target, output.sync, output.storage_options, is_timed=may_be_awaited)


def _frames(sections: Iterable[Section], encoder: RecordEncoder) -> Iterator[Unencoded | MetadataFrame]:
    for entries, records in _with_new_entries(sections):
        if frame := encoder.metadata(entries):
            yield MetadataFrame(frame)
        yield Unencoded(map(for_encoding, records), encoder)


def _write_other(sections: Passes, file: IO[bytes], output: Destination) -> None:
    def records() -> Iterator[Any]:
        return flushing(itertools.chain.from_iterable(one.records for one in sections()), file, output)

    format = CONVERTED[output.format]
    metadata = next(sections()).span.metadata if format.holds_metadata else {}
    if not format.is_table:
        write_checked(records(), file, output.losses, metadata)
        return
    from .._convert.tables.shredding import pieces_of

    write_table(lambda cut: pieces_of(records(), cut), metadata, file, output)


def write_table(pieces: "Pieces", metadata: Metadata, file: IO[bytes], output: Destination) -> None:
    """Write records to a Parquet or Arrow file."""
    from .._convert.tables.table import Table, TableOptions

    module = module_for(output.format)
    options = TableOptions(output.losses, output.tensor_lists, metadata, holds=module.holds)
    module.write_table(Table(pieces, options), file)
