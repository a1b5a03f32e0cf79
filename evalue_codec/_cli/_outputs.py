"""A file named on the command line, written whole or not at all."""

import contextlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from typing import IO

from .._convert import SUFFIXES, UserError
from .._files.saving import replacing


@contextlib.contextmanager
def writing(name: str) -> Iterator[IO[bytes]]:
    if name != "-":
        with replacing(name) as file:
            yield file
        return
    with scratch() as file:
        yield file
        file.seek(0)
        shutil.copyfileobj(file, sys.stdout.buffer)


def scratch() -> IO[bytes]:
    return tempfile.TemporaryFile()


def output_format(name: str, given: str | None, suffixes: dict[str, str] = SUFFIXES) -> str:
    format = given or suffixes.get(os.path.splitext(name)[1].lower()) or ("bin" if is_folder(name) else None)
    if format is None:
        raise UserError(f"cannot tell the format of {name}: end it in {', '.join(suffixes)}, or give --to")
    if name == "-" and sys.stdout.isatty() and format not in ("json", "jsonl"):
        raise UserError("standard output is a terminal; give a file, or redirect it")
    return format


def is_folder(name: str) -> bool:
    return name.endswith(("/", os.sep)) or os.path.isdir(name)
