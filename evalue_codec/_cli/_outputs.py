"""A file named on the command line, written whole or not at all."""

import contextlib
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from .._convert import SUFFIXES, UserError
from .._files.saving import replacing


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


@contextlib.contextmanager
def filling_folder(name: str, stale: tuple[str, ...]) -> Iterator[Callable[[str], IO[bytes]]]:
    """Gives a function that creates a file. The files appear together, if the block ends without an error.

    No other file whose name ends as in `stale` may be left among them.
    """
    os.makedirs(name, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".evalue-", dir=name) as staging:
        yield lambda entry: Path(staging, entry).open("xb")  # noqa: SIM115
        entries = set(os.listdir(staging))
        if others := sorted(
            entry for entry in os.listdir(name) if entry.endswith(stale) and entry not in entries
        ):
            raise UserError(f"{name} already has {others[0]}, which would be taken for one of these files")
        for entry in entries:
            os.replace(os.path.join(staging, entry), os.path.join(name, entry))


def output_format(name: str, given: str | None, suffixes: dict[str, str] = SUFFIXES) -> str:
    format = given or suffixes.get(os.path.splitext(name)[1].lower()) or ("bin" if is_folder(name) else None)
    if format is None:
        raise UserError(f"cannot tell the format of {name}: end it in {', '.join(suffixes)}, or give --to")
    if name == "-" and sys.stdout.isatty() and format not in ("json", "jsonl"):
        raise UserError("standard output is a terminal; give a file, or redirect it")
    return format


def is_folder(name: str) -> bool:
    return name.endswith(("/", os.sep)) or os.path.isdir(name)
