"""What the commands print. Data goes to stdout, messages to stderr, and users' text stays text."""

import contextlib
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from .._format.lines import Line
from .._format.paths import printable

_ASCII_DRAWING = str.maketrans("├└─│…▁▂▃▄▅▆▇█", "|`-|~..::++##")
_PROGRESS_DELAY = 0.5  # seconds; shorter work shows no bar, and does not pay for importing one


def show(lines: Iterable[Line]) -> None:
    """Print lines, in colour only on a terminal. Neither markup nor escapes in them take effect."""
    if not sys.stdout.encoding.lower().startswith("utf"):
        lines = ([(text.translate(_ASCII_DRAWING), style) for text, style in line] for line in lines)
    if not sys.stdout.isatty():
        sys.stdout.writelines(printable("".join(text for text, _ in line)).rstrip() + "\n" for line in lines)
        return
    from rich.console import Console
    from rich.text import Text

    console = Console(soft_wrap=True)
    for line in lines:
        text = Text.assemble(*((printable(piece), style) for piece, style in line))
        text.rstrip()
        console.print(text)


def show_json(value: Any, indent: int | None = 2) -> None:
    from .._convert import json

    json.write(value, sys.stdout.buffer, indent)  # UTF-8, whatever the locale


def say(message: str) -> None:
    print("evalue:", printable(" ".join(message.splitlines())), file=sys.stderr)


def explain(error: BaseException) -> str:
    """The cause in one line, after the name of the file if `about` added one."""
    if isinstance(error, OSError) and error.strerror and error.filename:
        return f"{error.filename}: {error.strerror}"
    cause = str(error) or type(error).__name__
    if isinstance(error, MemoryError):
        cause = f"out of memory: {cause}"
    elif isinstance(error, FileNotFoundError) and not error.strerror:  # from fsspec, whose text is the URL
        return f"{cause}: not found, or out of reach"
    name = getattr(error, "file_name", None)
    return f"{name}: {cause}" if name else cause


@contextlib.contextmanager
def progress(description: str, sources: Sequence[Any] = (), *, prints: bool = False) -> Iterator[None]:
    """Show a bar on a terminal while the block runs.

    It follows the bytes read from `sources`, and with none it only pulses. Work that `prints` to the terminal
    as it goes gets no bar.
    """
    done = threading.Event()
    drawing = threading.Thread(target=_draw_progress, args=(description, sources, done), daemon=True)
    if sys.stderr.isatty() and not (prints and sys.stdout.isatty()):
        drawing.start()
    try:
        yield
    finally:
        done.set()
        if drawing.ident:
            drawing.join()


def _draw_progress(description: str, sources: Sequence[Any], done: threading.Event) -> None:
    if done.wait(_PROGRESS_DELAY):
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    total = sum(source.size for source in sources) or None
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(printable(description)), total=total)
        while not done.wait(0.1):  # work of several passes fills it once for each
            bar.update(task, completed=sum(source.bytes_read for source in sources) % (total or 1))
