"""Writes records to any output: one file, or shards for a name such as `part-*.ev`."""

import contextlib
from collections.abc import Iterable
from typing import TYPE_CHECKING

from .._format.errors import UnknownPath, UserError
from .._lazy.in_pieces import for_encoding
from .._outputs.records import Passes, write_records
from .._outputs.targets import Destination, about_output, is_pattern
from .._sources.metadata import Metadata, Section, Span, differing_keys
from .._storage.destinations import remove

if TYPE_CHECKING:
    from ..datasets import ShardWriter


def write_file_or_shards(sections: Passes, output: Destination) -> None:
    if not is_pattern(output.target):
        write_records(sections, output)
        return
    shards = _ShardOutput(output)
    with about_output(output.target):
        try:
            shards.write(sections())
        except BaseException as error:
            # Shards that lack their last ones would look whole. A live output has no last shard.
            if not output.is_live or isinstance(error, UnknownPath):
                shards.remove()
            raise


class _ShardOutput:
    def __init__(self, output: Destination) -> None:
        self._output = output
        self._writers: list[ShardWriter] = []

    def write(self, sections: Iterable[Section]) -> None:
        """Other metadata starts a new shard."""
        before: Span | None = None
        with contextlib.ExitStack() as current:
            for span, records in sections:
                if before is None or differing_keys([before, span]):
                    current.close()
                    current.enter_context(self._next_writer(span.metadata))
                before = span
                for record in records:
                    self._writers[-1].write(for_encoding(record))

    def remove(self) -> None:
        for writer in self._writers:
            for path in writer.paths:
                with contextlib.suppress(FileNotFoundError):
                    remove(path, self._output.storage_options)

    def _next_writer(self, metadata: Metadata) -> "ShardWriter":
        from ..datasets import ShardWriter

        output = self._output
        try:
            writer = ShardWriter(
                str(output.target),
                "a" if self._writers else "x",
                metadata=metadata,
                compress=output.compress,
                flush_every=(1.0 if output.compress else 0) if output.is_live else None,
                storage_options=output.storage_options,
            )
        except FileExistsError as error:
            raise UserError(
                f"{error.filename} is there already; remove the old shards, or give another name"
            ) from None
        self._writers.append(writer)
        return writer
