"""A file named on the command line, written whole or not at all."""

import contextlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from typing import IO

from .._convert import SUFFIXES, UserError
from .._storage.destinations import replacing
from .._storage.locations import without_secrets


@contextlib.contextmanager
def writing(name: str) -> Iterator[IO[bytes]]:
    if name != "-":
        with replacing(name) as file:
            yield file
        return
    with tempfile.TemporaryFile() as file:
        yield file
        file.seek(0)
        shutil.copyfileobj(file, sys.stdout.buffer)


def output_format(name: str, given: str | None, suffixes: dict[str, str] = SUFFIXES) -> str:
    format = given or suffixes.get(os.path.splitext(name)[1].lower()) or ("bin" if is_folder(name) else None)
    if format is None:
        raise UserError(f"cannot tell the format of {name}: end it in {', '.join(suffixes)}, or give --to")
    if is_pattern(name) and format != "ev":
        raise UserError(
            f"a * stands for the number of a shard, and only .ev files are written as shards: {name}"
        )
    if name == "-" and sys.stdout.isatty() and format not in ("json", "jsonl"):
        raise UserError("standard output is a terminal; give a file, or redirect it")
    return format


def is_pattern(name: str) -> bool:
    """Whether it names shards, as `part-*.ev` does."""
    return "*" in without_secrets(name)


def is_folder(name: str) -> bool:
    return name.endswith(("/", os.sep)) or os.path.isdir(name)
