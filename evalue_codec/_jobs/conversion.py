"""One conversion: its checks, and then its work."""

import functools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .._convert.fitting import with_layout
from .._convert.safetensors import METADATA, split_metadata
from .._file_formats import CONVERTED
from .._format.errors import DecodeError, LossError, UserError
from .._format.paths import quoted
from .._helpers.spelling import option
from .._outputs.raw import write_for_device
from .._outputs.records import one_section, write_table
from .._outputs.targets import Destination, holds_many, is_pattern, require_streaming_for_follow
from .._sources.base import Indexed, Records
from .._sources.captures import has_capture, is_layer
from .._sources.metadata import Metadata, Section
from .._sources.models import open_model, says_layout
from .._sources.opening import Input, with_query
from . import carrying
from .inputs import InputOptions
from .overwriting import Read, files_read, refuse_to_follow_output, refuse_to_replace
from .sharding import write_file_or_shards


class OpenInput(NamedTuple):
    """Records that the caller has opened and will close, and the files that the output must avoid."""

    records: Records
    files: list[Read]
    followed: str | None  # the file, folder or glob of a live log


class Conversion:
    """Opens the input, and refuses whatever can be known to be wrong before anything is written."""

    def __init__(
        self, source: Input | OpenInput, inputs: InputOptions, output: Destination, *, no_metadata: bool
    ) -> None:
        self._inputs = inputs
        self._output = output
        self._no_metadata = no_metadata
        format = CONVERTED[output.format]
        if output.compress and format.name != "ev":
            raise UserError(
                f"{option('compress')} is for .ev output; to compress text, end its name in .gz or .zst"
            )
        require_streaming_for_follow(output)
        self._being_written: int | None = None  # the number of that record, if errors are to name it
        if isinstance(source, OpenInput):
            self.records = inputs.open(source.records, format.name, needs_index=not format.streams)
            self._prepare(source.files, source.followed)
            return
        self.records = inputs.open(source, format.name, needs_index=not format.streams)
        try:
            self._prepare(files_read(source, self.records), str(source) if output.is_live else None)
        except BaseException:
            self.records.close()
            raise

    def _prepare(self, files: list[Read], followed: str | None) -> None:
        inputs, output = self._inputs, self._output
        format = CONVERTED[output.format]
        self.records = _with_whole_captures(self.records, inputs)
        is_for_device = format.name in ("bin", "bpte") and self.records.format != "bin"
        self._model = open_model(inputs.source.like) if is_for_device else None
        inputs.refuse_unused([self.records], format.name, uses_model=self._model is not None)
        refuse_to_replace(output.target, [inputs.source.like, *([] if self._is_whole_copy() else files)])
        if followed is not None:
            refuse_to_follow_output(output.target, followed)
        if isinstance(self.records, Indexed):
            self._check_count(self.records)

    def run(self) -> None:
        """Write the output. An error about a record of a text file gets that record's line."""
        try:
            self._write()
        except LossError as error:
            if self._being_written is not None:
                error.record = self._being_written
                self.records.add_line(error, error.record)
            raise

    def _write(self) -> None:
        if CONVERTED[self._output.format].is_table and self._changes_no_record():
            self._write_table()
            return
        if self._output.format not in ("bin", "bpte"):
            write_file_or_shards(self._sections, self._output)
            return
        source = self._inputs.source
        write_for_device(
            self._fitted(self.records.each(self._inputs.record)),
            self._output,
            self._model,
            is_several=len(self.records.indexed().chosen(self._inputs.record)) != 1,
            is_layout_known=says_layout(source.like, source.layout),
        )

    def _changes_no_record(self) -> bool:
        """Without metadata, a record loses the key in which release 1.1 kept that of safetensors."""
        return not self._no_metadata and self._inputs.source.layout is None

    def _write_table(self) -> None:
        """Write a table straight from the source, whose records then need not be decoded."""
        from .._sources.table_pieces import SourcePieces

        pieces = SourcePieces(self.records.indexed(), self._inputs.record)
        with self._output.opened() as file:
            write_table(pieces, self._merged_metadata, file, self._output)

    def _sections(self) -> Iterator[Section]:
        sections = self._chosen_sections()
        if self._output.format == "ev" and self._inputs.record is None:
            sections = carrying.noting_skipped_frames(sections, self.records, self._output.losses)
        return (section._replace(records=self._fitted(section.records)) for section in sections)

    def _chosen_sections(self) -> Iterator[Section]:
        """Give the chosen records, grouped by the metadata that the output is to have for them."""
        records, choice, output = self.records, self._inputs.record, self._output
        format = CONVERTED[output.format]
        is_from_text = records.format in CONVERTED and CONVERTED[records.format].is_text
        if is_from_text and not (format.holds_metadata or format.is_table):
            return one_section(self._counted())
        if not format.holds_metadata or (self._no_metadata and not format.holds_many):
            return one_section(records.each(choice))
        if self._no_metadata:
            return carrying.sections_without_metadata(records, choice, output.losses)
        if is_pattern(output.target):
            return carrying.sections_for_shards(records, choice, output.losses)
        if format.streams:
            return carrying.sections_for_a_log(records, choice, output.losses)
        return one_section(records.each(choice), self._merged_metadata)

    @functools.cached_property
    def _merged_metadata(self) -> Metadata:
        """The metadata for a format that has one place for it. Such a format may take several passes."""
        records = self.records.indexed()
        older = among_the_weights(records) if self._output.format == "safetensors" else {}
        return older | carrying.metadata_for_a_file(records, self._inputs.record, self._output.losses)

    def _counted(self) -> Iterator[Any]:
        """Give the chosen records to an output that writes each before it takes the next."""
        for number, record in self.records.numbered(self._inputs.record):
            self._being_written = number
            yield record

    def _fitted(self, records: Iterable[Any]) -> Iterator[Any]:
        """Give the records as the output is to have them."""
        format, layout = self._output.format, self._inputs.source.layout
        changes_nothing = self._model is None and layout is None
        for record in records:
            if changes_nothing and type(record) is dict and METADATA not in record:
                yield record
            elif not (self._model and is_layer(record)):
                weights, texts = split_metadata(record)
                if format == "pt" and texts and not self._no_metadata:
                    advice = f"{option('no_metadata', True)} leaves it out"
                    self._output.notify(f"warning: load_state_dict will refuse the key {METADATA}; {advice}")
                yield with_layout(weights if self._no_metadata or format == "safetensors" else record, layout)

    def _check_count(self, records: Indexed) -> None:
        if not holds_many(self._output.target, self._output.format):
            records.only(self._inputs.record)
        if records.columns and not len(records):
            columns = ", ".join(map(quoted, records.columns[:8]))
            self._output.losses.add(f"the columns {columns}, since there is no row")

    def _is_whole_copy(self) -> bool:
        """Say whether nothing is left out, so that a file may be rewritten in place, as to compress it."""
        records, choice = self.records, self._inputs.record
        if not (self._output.format == records.format == "ev" and isinstance(records, Indexed)):
            return False
        if self._no_metadata or not records.is_as_stored or len(records.paths) > 1 or not records.is_finished:
            return False
        return choice is None or len(set(records.chosen(choice))) == len(records)


def among_the_weights(records: Indexed) -> dict[str, str]:
    """Give the metadata of a safetensors file that release 1.1 converted, and put into the only record."""
    return split_metadata(records.lazy(0))[1] if records.reachable() == 1 else {}


def _with_whole_captures(records: Records, inputs: InputOptions) -> Records:
    """Resolve the back-references of a capture, which a choice of records would break.

    Every query does that, so an empty one is added if there is none.
    """
    if inputs.record is None or inputs.query:
        return records
    if isinstance(records, Indexed) and not _may_be_a_capture(records):
        return records
    from .._query.query import Query

    return with_query([records], Query(), inputs.record)[0]


def _may_be_a_capture(records: Indexed) -> bool:
    """Like `has_capture`, but false if damage hides the metadata. Records before that can be chosen."""
    try:
        return has_capture(records)
    except DecodeError:
        return False
