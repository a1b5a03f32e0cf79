"""Runs the `evalue` command in this process, so that a timing leaves out Python's start-up."""

import contextlib
import gc
import io
import os
from pathlib import Path

from evalue_codec._cli import YOUNG_OBJECTS, evalue


def run_command(*arguments: str | Path, output: str | Path = os.devnull) -> None:
    """Run a command with the collector set as the real program sets it. A failure raises an exception."""
    messages = io.StringIO()
    thresholds = gc.get_threshold()
    gc.set_threshold(YOUNG_OBJECTS)
    try:
        with (
            open(output, "w", encoding="utf-8") as file,
            contextlib.redirect_stdout(file),
            contextlib.redirect_stderr(messages),
        ):
            status = evalue.main(list(map(str, arguments)), "evalue", standalone_mode=False)
    finally:
        gc.set_threshold(*thresholds)
    assert not status, f"{arguments} ended with status {status}: {messages.getvalue()}"
