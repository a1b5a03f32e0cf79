"""Writes the result of a query to a file of any format. A row is a record."""

import base64
import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

from ..._convert.fitting import with_layout
from ..._convert.tables import arrow
from ..._convert.tables.arrays import is_list
from ..._file_formats import ARROW_SCHEMA, CONVERTED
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
    fields = [field.with_type(_standard(field.type)) for field in schema]
    with contextlib.closing(copied(rows)) as copy, output.opened() as file:
        if len(copy):
            known = arrow().schema(field for field in fields if field.type != arrow().null())
            metadata = {ARROW_SCHEMA: base64.b64encode(known.serialize()).decode()}
            write_table(SourcePieces(copy), metadata, file, output)
        elif output.format == "parquet":
            require("pyarrow.parquet", "a Parquet file").ParquetWriter(file, arrow().schema(fields)).close()
        else:
            arrow().ipc.new_file(file, arrow().schema(fields)).close()


def _standard(kind: Any) -> Any:
    """Return the type that a column is to keep in a file, or the null type to let its values decide."""
    library = arrow()
    if library.types.is_struct(kind) or (is_list(kind) and not library.types.is_map(kind)):
        inner = [kind.field(at).type for at in range(kind.num_fields)]
        is_kept = inner and all(_standard(one) == one != library.null() for one in inner)
        return kind if is_kept and not library.types.is_fixed_size_list(kind) else library.null()
    if getattr(kind, "type_name", None):  # HUGEINT, which is the type of a sum of ints
        return library.int64()
    if library.types.is_interval(kind):
        return library.duration("us")
    if library.types.is_dictionary(kind):
        return kind.value_type
    return library.bool_() if kind == library.bool8() else library.null() if kind.num_fields else kind
