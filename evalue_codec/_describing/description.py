"""`ev.describe`."""

import html
import shutil
from collections.abc import Iterable
from typing import Any

from .._codec.registry import Registry
from .._files.reader import Reader
from .._files.reader_access import stored_records
from .._format.lines import CSS, Line, plain_text
from .._format.paths import printable
from .._helpers.public import public
from .._lazy.in_pieces import as_loaded_lazily
from .._query.columns import Column, column_of
from .._sources.base import Indexed
from .._sources.choice import Pick, choice_of, is_forward
from .drawing import Tree
from .findings import nonfinite_in, nonfinite_line, nonfinite_total
from .nodes import Detail, node_at
from .report import Report, report_lines, report_on
from .schema_lines import schema_lines
from .schema_report import schema_of, schema_report, schema_report_lines


@public
class Description:
    """What `describe` returns. Print it, or leave it as the last line of a notebook's cell.

    Attributes:
        data: The same as dicts and lists, as `evalue inspect --json` gives it. For a value, it lacks the
            facts of a file.

    >>> ev.describe({"loss": np.array([0.5, np.nan])}, nonfinite=True).data["nonfinite"][0]["index"]
    [1]
    """

    def __init__(self, lines: Iterable[Line], data: Report) -> None:
        self._lines = list(lines)
        self.data = data

    def __repr__(self) -> str:
        return plain_text(self._lines)

    def _repr_html_(self) -> str:
        spans = (
            "".join(
                f'<span style="{CSS[style]}">{html.escape(printable(text))}</span>' for text, style in line
            )
            for line in self._lines
        )
        return '<pre class="tex2jax_ignore mathjax_ignore">' + "\n".join(spans) + "</pre>"


@public
def describe(
    value: Any,
    path: str = ".",
    *,
    record: Pick | Iterable[Pick] | None = None,
    schema: bool = False,
    nonfinite: bool = False,
    stats: bool = False,
    everything: bool = False,
    registry: Registry | None = None,
) -> Description:
    """Show the structure of a value or a file as a tree, as `evalue inspect` does.

    Args:
        value: Anything that can be stored, or a `Reader`. Of that, only structure and previews are read, and
            a sample of many records is summarised.
        path: Show only this part, such as `"kwargs.mask"`.
        record: For a Reader, the records to describe: an int, a slice, or a list of those. These are the
            numbers that the description shows, so `where` does not change them.
        schema: Read the structure of every record, and list each path with what deviates.
        nonfinite: List each tensor that has a NaN or an infinity. This and `schema` can read a pipe too.
        stats: Add each tensor's range, mean, NaNs, infinities and histogram, across all records.
        everything: Show every item of long lists and dicts.
        registry: As for `save`.

    Raises:
        EncodeError: The value cannot be stored.
        PathError: It has nothing at `path`.

    >>> ev.describe({"ids": np.array([[101, 102]]), "text": "hello"})
    dict(2)
    ├─ ids   int64[1,2]  C  16 B  101 102
    └─ text  str(5)      'hello'
    >>> ev.describe({"loss": np.array([0.5, np.nan])}, nonfinite=True)
    record 0  loss  NaN 1  Inf 0  first at [1]
    1 tensor with a NaN or an infinity
    """
    if schema + stats + nonfinite > 1 or (nonfinite and everything):
        raise ValueError(
            "schema=, stats= and nonfinite= are reports of their own; everything= is for the first two"
        )
    detail = Detail(everything, stats)
    if not isinstance(value, Reader):
        if record is not None:
            raise TypeError("record= is for a Reader")
        return _of_value(as_loaded_lazily(value, registry), path, detail, schema=schema, nonfinite=nonfinite)
    choice = choice_of(record)
    records = stored_records(value, needs_index=not ((schema or nonfinite) and is_forward(choice)))
    if isinstance(record, int) and isinstance(records, Indexed):
        records.number(record)  # which raises an IndexError, as `reader[record]` does
    if nonfinite:
        return _of_nonfinite(records.batches(choice, in_part=True), path)
    if schema:
        report = schema_report(records, choice, path)
        return Description(schema_report_lines(report, everything=everything), report)
    report = report_on(records.indexed(), choice, path, detail)
    return Description(report_lines(report, _tree(), everything), report)


def _of_value(value: Any, path: str, detail: Detail, *, schema: bool, nonfinite: bool) -> Description:
    """Describe a value in stored form, as the only record of a file."""
    if nonfinite:
        return _of_nonfinite([column_of([value])], path)
    if schema:
        report = schema_of([column_of([value])], path)
        return Description(schema_lines(report["schema"], everything=detail.everything), report)
    node = node_at(value, path, detail)
    return Description(_tree().lines(node), {"value": node})


def _of_nonfinite(batches: Iterable[Column], path: str) -> Description:
    entries = list(nonfinite_in(batches, path))
    lines = [*map(nonfinite_line, entries), [(nonfinite_total(len(entries)), "dim")]]
    return Description(lines, {"nonfinite": entries})


def _tree() -> Tree:
    return Tree(shutil.get_terminal_size().columns)
