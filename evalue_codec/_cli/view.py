"""`evalue view`."""

import contextlib
import tempfile
import webbrowser
from pathlib import Path

import click

from .._debug.layer_records import has_layers
from .._describing.nodes import Node, node_for
from .._describing.page.content import DETAIL, Overview, capture_roots, record_root
from .._describing.page.document import Content, Finding, page
from .._describing.report import heading
from .._format.errors import PathError
from .._jobs.inputs import InputOptions
from .._jobs.overwriting import files_read, refuse_to_replace
from .._jobs.parts import having_path
from .._outputs.targets import writing
from .._paths.parse import parse_path
from .._sources.base import Indexed, about
from . import _options
from ._arguments import input_named, target_named
from ._terminal import progress, say


@click.command("view")
@click.argument("file")
@click.argument("path", default=".")
@click.option("--output", "-o", metavar="PAGE.html", help="Write the page there, and do not open it.")
@_options.reading
def command(file: str, path: str, output: str | None, how: InputOptions) -> None:
    """Show FILE, or the part at PATH, in a browser: first what is wrong or unusual, then a foldable tree.

    Each tensor has its statistics, and a heat map or a picture. A capture is shown as its layers. The page
    is one file of under 5 MiB that needs no network. It says what it leaves out of large values.
    """
    source = input_named(file)
    records = how.open_indexed(source)
    how.refuse_unused([records])
    refuse_to_replace(output and target_named(output), [how.source.like, *files_read(source, records)])
    with progress("drawing", [records]), about(records.name):
        markup = page(_content(records, path, how))
    name = output or str(Path(tempfile.mkdtemp(prefix="evalue-"), "view.html"))
    with writing(target_named(name)) as target:
        target.write(markup)
    if not output:
        is_open = webbrowser.open(Path(name).as_uri())
        say(f"opened {name}" if is_open else f"found no browser; the page is {name}")


def _content(records: Indexed, path: str, how: InputOptions) -> Content:
    overview = Overview(having_path(records.batches(how.record, in_part=True), parse_path(path)), path)
    is_several = records.reachable() > 1
    is_all = how.takes_all_whole and path == "."
    unusual = [] if records.is_finished else [Finding(records.name, "unfinished, so records may be missing")]
    if is_all and has_layers(records):
        notes = ["One call of the capture, as its layers. --record shows other records."]
        roots = capture_roots(records, overview)
    else:
        unusual += overview.unusual()
        notes, roots = _records_shown(records, overview, path, how)
    if is_all and records.metadata:
        roots.insert(0, node_for(records.metadata, (), DETAIL) | {"label": "metadata"})
    facts = heading(records.facts(how.record))[1][0].removeprefix(": ")
    wrong = overview.wrong(records, is_several=is_several)
    return Content(records.name, facts, wrong, overview.nonfinite_count - len(wrong), unusual, notes, roots)


def _records_shown(
    records: Indexed, overview: Overview, path: str, how: InputOptions
) -> tuple[list[str], list[Node]]:
    numbers = records.chosen(how.record)
    roots = []
    for number in overview.worth_showing(numbers):
        with contextlib.suppress(PathError):  # another record has it
            roots.append(record_root(records, number, path, is_several=records.reachable() > 1))
    note = f"Abridged: {len(roots)} of {len(numbers)} records. --record and --where pick others."
    return [note] * (len(roots) < len(numbers)), roots
