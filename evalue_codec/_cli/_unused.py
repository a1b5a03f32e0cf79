"""No option is ever ignored: one that would have no effect on these files is refused."""

from collections.abc import Sequence

from .._convert import UserError
from .._format.foreign import CONVERTED
from ._options import Reading
from ._reading.base import Records


def refuse_unused(
    how: Reading, inputs: Sequence[Records], output: str | None = None, *, uses_model: bool = False
) -> None:
    """`output` is the format that is written, if any."""
    formats = {format for records in inputs for format in records.format.split(", ")}
    found = " and ".join(sorted(formats))
    if how.format and how.format not in formats:
        raise UserError(f"--format is {how.format}, but the files' names or first bytes say {found}")
    if how.like and "bin" not in formats and not uses_model:
        raise UserError(
            f"--like is for raw input, or is a model that `convert` writes for; this input is {found}"
        )
    if how.layout and "bin" not in formats and output in (None, "json", "jsonl", "png"):
        raise UserError("--layout is for raw input, or for an output that stores how tensors lie")
    known = (CONVERTED.get(format or "") for format in (*formats, output))
    if how.tensor_lists and not any(format and format.is_table for format in known):
        raise UserError("--tensor-lists is for Parquet and Arrow")
