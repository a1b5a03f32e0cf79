"""`evalue view`."""

import tempfile
import webbrowser
from pathlib import Path

import click

from .._describing.page.assembly import page_content
from .._describing.page.document import page
from .._jobs.inputs import InputOptions
from .._jobs.overwriting import files_read, refuse_to_replace
from .._outputs.targets import writing
from .._sources.base import about
from .._storage.locations import format_to_write
from . import _options
from ._arguments import input_named
from ._output import target_named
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
    format_to_write(output or "", "html")
    refuse_to_replace(output and target_named(output), [how.source.like, *files_read(source, records)])
    with progress("drawing", [records]), about(records.name):
        markup = page(page_content(records, path, how))
    name = output or str(Path(tempfile.mkdtemp(prefix="evalue-"), "view.html"))
    with writing(target_named(name)) as target:
        target.write(markup)
    if not output:
        is_open = webbrowser.open(Path(name).as_uri())
        say(f"opened {name}" if is_open else f"found no browser; the page is {name}")
