"""Writes the result of a query to a file of any format. A row is a record."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

from ..._convert.fitting import with_layout
from ..._convert.tables import arrow
from ..._convert.tables.schemas import schema_entry
from ..._file_formats import CONVERTED
from ..._format.errors import UserError
from ..._helpers.extras import require
from ..._helpers.spelling import option
from ..._outputs.records import write_table
from ..._outputs.targets import Destination, holds_many, shown_target
from ..._sources.models import says_layout
from ..._sources.options import SourceOptions
from ..._sources.table_pieces import SourcePieces
from ..._sources.temporary_copy import copied
from ..extraction import write_parts
from .answer import Answer
from .values import standard_type

_OF_ONE_TENSOR = ("npy", "bin", "png")


def write_answer(answer: Answer, output: Destination, source: SourceOptions) -> None:
    """Write the rows. A format for one tensor gets the values of a single column without its name."""
    format = output.format
    rows: Iterator[Any] = answer.records()
    if format in _OF_ONE_TENSOR and len(answer.columns) == 1:
        rows = (row[answer.columns[0].name] for row in rows)
    if source.layout:
        rows = (with_layout(row, source.layout) for row in rows)
    if format in CONVERTED and CONVERTED[format].is_table:
        _write_table(rows, answer.schema, output)
        return
    first = list(itertools.islice(rows, 2))
    if format == "npy" and not first:
        raise UserError("the result has no row, so a .npy file would have no dtype or shape")
    if format != "npy" and not holds_many(output.target, format) and len(first) != 1:
        advice = f"write .jsonl, or give {option('to', 'json-array')}" if format == "json" else "use LIMIT 1"
        found = f"more; {advice}" if first else "none"
        raise UserError(f"{shown_target(output.target)} can hold one row, and the result has {found}")
    all_rows = itertools.chain(first, rows)
    is_several = format == "npy" or len(first) != 1
    write_parts(
        lambda: all_rows,
        output,
        is_several=is_several,
        is_layout_known=says_layout(source.like, source.layout),
    )


def _write_table(rows: Iterator[Any], schema: Any, output: Destination) -> None:
    """Copy the rows first, since a table takes two passes and a query may answer differently each time."""
    fields = [field.with_type(standard_type(field.type)) for field in schema]
    with contextlib.closing(copied(rows)) as copy, output.opened() as file:
        if len(copy):
            metadata = schema_entry(field for field in fields if field.type != arrow().null())
            write_table(SourcePieces(copy), metadata, file, output)
        elif output.format == "parquet":
            require("pyarrow.parquet", "a Parquet file").ParquetWriter(file, arrow().schema(fields)).close()
        else:
            arrow().ipc.new_file(file, arrow().schema(fields)).close()
