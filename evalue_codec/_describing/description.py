"""`ev.describe`."""

import html
import shutil
from typing import Any

from .._codec.registry import Registry
from .._files.reader import Reader, record_number, stored_records
from .._format.lines import CSS, Line
from .._format.paths import printable
from .._frames.round_trip import as_loaded
from .._helpers.public import public
from .drawing import Tree
from .nodes import Detail, node_at
from .report import report_lines, report_on


@public
class Description:
    """What `describe` returns. Print it, or leave it as the last line of a notebook's cell."""

    def __init__(self, lines: list[Line]) -> None:
        self._lines = [[(printable(text), style) for text, style in line] for line in lines]

    def __repr__(self) -> str:
        return "\n".join("".join(text for text, _ in line).rstrip() for line in self._lines)

    def _repr_html_(self) -> str:
        spans = (
            "".join(f'<span style="{CSS[style]}">{html.escape(text)}</span>' for text, style in line)
            for line in self._lines
        )
        return '<pre class="tex2jax_ignore mathjax_ignore">' + "\n".join(spans) + "</pre>"


@public
def describe(
    value: Any,
    path: str = ".",
    *,
    record: int | None = None,
    stats: bool = False,
    everything: bool = False,
    registry: Registry | None = None,
) -> Description:
    """Show the structure of a value or a file as a tree, as `evalue inspect` does.

    Args:
        value: Anything that can be stored, or a `Reader`. Of that, only structure and previews are read, and
            a sample of many records is summarised.
        path: Show only this part, such as `"kwargs.mask"`.
        record: For a Reader, the one record to show.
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
    """
    detail = Detail(everything, stats)
    tree = Tree(shutil.get_terminal_size().columns, "everything=True", "stats=True")
    if not isinstance(value, Reader):
        if record is not None:
            raise TypeError("record= is for a Reader")
        return Description(list(tree.lines(node_at(as_loaded(value, registry), path, detail))))
    records = stored_records(value, needs_index=True).indexed()
    choice = None if record is None else (record_number(value, record),)
    report = report_on(records, choice, path, detail)
    return Description(list(report_lines(report, tree, everything)))
