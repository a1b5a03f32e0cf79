"""A file named on the command line, written whole or not at all."""

import contextlib
import errno
import io
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from typing import IO

from .._convert import SUFFIXES, UserError
from .._format.errors import UnknownPath
from .._storage.destinations import output_for, replacing
from .._storage.locations import local_path, without_secrets

_CANNOT_GROW = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextlib.contextmanager
def writing(name: str, *, streams: bool = False) -> Iterator[IO[bytes]]:
    """Standard output gets the bytes as they are written if the format `streams`, and else all at the end."""
    with about_output(name):
        if name != "-":
            with replacing(name) as file:
                yield file
        elif streams:
            yield sys.stdout.buffer
        else:
            with tempfile.TemporaryFile() as file:
                yield file
                file.seek(0)
                shutil.copyfileobj(file, sys.stdout.buffer)


@contextlib.contextmanager
def growing(name: str) -> Iterator[IO[bytes]]:
    """A new file that others can read while it is written, for --follow. A failure leaves what it has."""
    if name == "-" or local_path(name) is None:
        with writing(name, streams=True) as file:
            yield file
        return
    output = output_for(name, "x", live=True)
    try:
        with about_output(name):
            output.open()
            with io.BufferedWriter(output.file) as file:
                yield file
    except FileExistsError:
        raise UserError(f"{name} is there already, and --follow writes only a new file") from None
    except UnknownPath:  # it has what was to be dropped
        os.unlink(name)
        raise
    finally:
        output.close()


@contextlib.contextmanager
def about_output(name: str) -> Iterator[None]:
    """Say which file could not grow. Python names none for a write."""
    try:
        yield
    except OSError as error:
        if error.errno in _CANNOT_GROW and not error.filename:
            error.filename = "standard output" if name == "-" else without_secrets(name)
        raise


def output_format(name: str, given: str | None, suffixes: dict[str, str] = SUFFIXES) -> str:
    format = given or suffixes.get(os.path.splitext(name)[1].lower()) or ("bin" if is_folder(name) else None)
    if format is None:
        raise UserError(f"cannot tell the format of {name}: end it in {', '.join(suffixes)}, or give --to")
    if is_pattern(name) and format != "ev":
        raise UserError(
            f"a * stands for the number of a shard, and only .ev files are written as shards: {name}"
        )
    if name == "-" and sys.stdout.isatty() and format not in ("json", "jsonl", "evt"):
        raise UserError("standard output is a terminal; give a file, or redirect it")
    return format


def is_pattern(name: str) -> bool:
    """Whether it names shards, as `part-*.ev` does."""
    return "*" in without_secrets(name)


def is_folder(name: str) -> bool:
    return name.endswith(("/", os.sep)) or os.path.isdir(name)
