"""Waits for the saves that are still under way in the background."""

from collections.abc import Callable

from .locations import File

waiters: list[Callable[[File], object]] = []
"""Each waits for the saves to one file. `save_async` adds one when it is first imported."""


def wait_for_saves(file: File) -> None:
    """Wait until no earlier save of this process is still to land on a file, or in a folder or a glob."""
    for wait in waiters:
        wait(file)
