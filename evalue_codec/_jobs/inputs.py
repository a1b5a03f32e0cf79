"""How a job opens its inputs."""

import os
from collections.abc import Callable, Sequence
from typing import IO, TYPE_CHECKING, Literal, NamedTuple

from .._file_formats import CONVERTED
from .._format.errors import UserError
from .._format.limits import DEFAULT_LIMITS, Limits
from .._helpers.spelling import option
from .._sources.base import Indexed, Records, Unfinished, about
from .._sources.choice import Choice, is_forward
from .._sources.one_file import shown_name
from .._sources.opening import Input, open_records, with_query
from .._sources.options import SourceOptions
from .._sources.stored import StoredDecoder, stored_decoder
from .._storage.locations import File, file_object
from .._storage.opening import open_seekable
from .._storage.sources import Source

if TYPE_CHECKING:
    from .._query.query import Query


class InputOptions(NamedTuple):
    """Which records a job takes, and how it finds them. It gets them in stored form."""

    source: SourceOptions = SourceOptions()
    record: Choice = None
    query: "Query | None" = None
    limits: Limits = DEFAULT_LIMITS
    on_unfinished: Callable[[Unfinished], object] = lambda file: None  # for each that is read all the same

    @property
    def takes_all_whole(self) -> bool:
        return self.record is None and self.query is None

    @property
    def has_condition(self) -> bool:
        return self.query is not None and self.query.chooses

    def open(
        self, files: Input | Records, output: str | None = None, *, needs_index: bool = False
    ) -> Records:
        """Open an input for a job that writes the format `output`, if any.

        Without `needs_index`, the records of a pipe or a live log are given as they come.
        """
        records = self.open_whole(files, output, needs_index=needs_index)
        try:
            return with_query([records], self.query, self.record)[0] if self.query else records
        except BaseException:
            if not isinstance(files, Records):
                records.close()
            raise

    def open_indexed(self, files: Input | Records, output: str | None = None) -> Indexed:
        return self.open(files, output, needs_index=True).indexed()

    def open_whole(self, files: Input | Records, output: str | None = None, *, needs_index: bool) -> Records:
        """`open`, with no query."""
        needs_index = needs_index or not is_forward(self.record)
        if isinstance(files, Records):
            records = files.with_decoder(self._decoder_for(output))
            return records.indexed() if needs_index else records
        options = self.source._replace(needs_index=needs_index, like_choice=self.record)
        records = open_records(files, self._decoder_for(output), options)
        for file in records.unfinished_files():
            self.on_unfinished(file)
        return records

    def open_bytes(self, file: File) -> Source:
        """Open a file for random access to its bytes. A stream is first copied to a temporary file."""
        with about(shown_name(file)):
            source = open_seekable(file, self.source.storage_options)
        source.name = shown_name(file)
        return source

    def refuse_unused(
        self, inputs: Sequence[Records], output: str | None = None, *, uses_model: bool = False
    ) -> None:
        """Raise if an option would have no effect on these inputs, or on the format that is written."""
        source = self.source
        formats = {format for records in inputs for format in records.format.split(", ")}
        found = " and ".join(sorted(formats))
        if source.format and source.format not in formats:
            raise UserError(
                f"{option('format')} is {source.format}, but the files' names or first bytes say {found}"
            )
        if source.like and "bin" not in formats and not uses_model:
            raise UserError(
                f"{option('like')} is for raw input, or is a model that `convert` writes for; "
                f"this input is {found}"
            )
        if source.layout and "bin" not in formats and output in (None, "json", "jsonl", "json-array", "png"):
            raise UserError(
                f"{option('layout')} is for raw input, or for an output that stores how tensors lie"
            )
        known = (CONVERTED.get(format or "") for format in (*formats, output))
        if source.tensor_lists and not any(format and format.is_table for format in known):
            raise UserError(f"{option('tensor_lists')} is for Parquet and Arrow")

    def _decoder_for(self, output: str | None) -> StoredDecoder:
        """A format that cannot hold the marks of `exact=True` loses nothing by leaving them out."""
        format = CONVERTED.get(output or "")
        return stored_decoder(self.limits, format is not None and (format.holds_marks or format.takes_marks))


def name_or_object(file: File, method: Literal["read", "write"]) -> str | IO[bytes]:
    """Give a path or a URL as text, or a file object that has the method."""
    return os.fsdecode(file) if isinstance(file, str | os.PathLike) else file_object(file, method)


def open_even_if_cut(files: Input, how: InputOptions) -> Indexed:
    """Open an input for a report that says whether it is cut short. It must have a record."""
    lenient = how._replace(source=how.source._replace(unfinished=True), on_unfinished=lambda file: None)
    records = lenient.open_indexed(files)
    if not (how.source.unfinished or records.reachable() or len(records.paths) > 1):
        records.require_finished()
    for unfinished in records.unfinished_files():
        how.on_unfinished(unfinished)
    return records
