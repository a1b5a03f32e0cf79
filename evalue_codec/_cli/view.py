"""`evalue view`."""

import tempfile
import webbrowser
from pathlib import Path

import click

from .._describing.lines import Line
from .._describing.nodes import Detail, Node, node_for
from .._describing.page import page
from .._describing.report import heading
from .._lazy.stepping import select
from . import _options
from ._inputs import open_records
from ._options import Reading
from ._outputs import writing
from ._overwriting import refuse_to_replace
from ._records import Input
from ._terminal import about, progress, say

_MOST_RECORDS = 16


@click.command("view")
@click.argument("file")
@click.argument("path", default=".")
@click.option("--output", "-o", metavar="PAGE.html", help="Write the page there, and do not open it.")
@_options.reading
def command(file: str, path: str, output: str | None, how: Reading) -> None:
    """Show FILE, or the part at PATH, in a browser: a foldable tree, with heat maps and statistics.

    The page is one file of under 5 MiB that needs no network. It says what it leaves out of large values.
    """
    records = open_records(file, how)
    refuse_to_replace(output, [how.like, *records.paths])
    numbers = records.chosen(how.record)
    lines: list[Line] = [heading(records.facts(how.record))]
    if numbers[_MOST_RECORDS:]:
        note = f"Abridged: the first {_MOST_RECORDS} of {len(numbers)} records. --record picks others."
        lines.append([(note, "dim")])
    with progress("drawing", [records]), about(records.name):
        roots = [_root(records, number, path) for number in numbers[:_MOST_RECORDS]]
        content = page(records.name, lines, roots)
    name = output or str(Path(tempfile.mkdtemp(prefix="evalue-"), "view.html"))
    with writing(name) as target:
        target.write(content)
    if not output:
        is_open = webbrowser.open(Path(name).as_uri())
        say(f"opened {name}" if is_open else f"found no browser; the page is {name}")


def _root(records: Input, number: int, path: str) -> Node:
    steps, part = select(records.lazy(number, read_sparse=True), path)
    node = node_for(part, steps, Detail(keeps_tensors=True))
    words = [f"record {number}"] if records.reachable() > 1 else []
    if steps:
        words.append(node["path"])
    return node | {"label": "  ".join(words)}
