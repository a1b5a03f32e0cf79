"""Where an output goes, and in which format. A named file is written whole or not at all."""

import contextlib
import errno
import io
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from typing import IO, NamedTuple, TypeAlias

from .._convert.losses import Losses
from .._file_formats import COMPRESSIONS, CONVERTED, SUFFIXES
from .._format.errors import UnknownPath, UserError
from .._frames.encoder import Compress
from .._helpers.spelling import option
from .._storage.destinations import output_for, replacing
from .._storage.durability import Sync
from .._storage.locations import StorageOptions, format_to_write, local_path, promise_of, without_secrets
from .._storage.pending import wait_for_saves

Target: TypeAlias = str | IO[bytes]
"""A path, a URL or a binary file object."""

_CANNOT_GROW = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Destination(NamedTuple):
    """An output, and how it is to be written. `losses` collects what its format cannot hold."""

    target: Target
    losses: Losses
    compress: Compress = None
    tensor_lists: bool = False  # whether a table holds a tensor of one dim as a list
    is_live: bool = False  # whether others read it while it grows, as when a log is followed
    sync: Sync = "auto"
    storage_options: StorageOptions = None
    notify: Callable[[str], object] = lambda message: None

    @property
    def format(self) -> str:
        return self.losses.format

    @contextlib.contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        """Open it for what its format's `write` gives. Text is compressed if the name says so."""
        with contextlib.ExitStack() as stack:
            file = stack.enter_context(self.opened_as_is())
            if (wrapper := promise_of(self.target).wrapper) and wrapper.name in COMPRESSIONS:
                from .._storage.compression import compressing

                file = stack.enter_context(compressing(file, wrapper.name))
            if self.format == "json-array":
                from .._convert.json_array import as_array

                file = stack.enter_context(as_array(file))
            yield file

    def opened_as_is(self) -> contextlib.AbstractContextManager[IO[bytes]]:
        """Open it for bytes that are to be stored unchanged."""
        if self.is_live and local_path(self.target) is not None:
            return _growing(str(self.target))
        streams = self.format in CONVERTED and CONVERTED[self.format].streams
        return writing(self.target, streams=streams, sync=self.sync, storage_options=self.storage_options)


@contextlib.contextmanager
def writing(
    target: Target, *, streams: bool = False, sync: Sync = "auto", storage_options: StorageOptions = None
) -> Iterator[IO[bytes]]:
    """Open an output. A named file is replaced only if the block ends without an error.

    A file object gets the bytes as they are written if the format `streams`, and otherwise all at the end.
    """
    with about_output(target):
        if isinstance(target, str):
            wait_for_saves(target)
            with replacing(target, sync, storage_options) as file:
                yield file
        elif streams:
            yield target
        else:
            with tempfile.TemporaryFile() as file:
                yield file
                file.seek(0)
                shutil.copyfileobj(file, target)


@contextlib.contextmanager
def _growing(name: str) -> Iterator[IO[bytes]]:
    """Create a file that others can read while it is written. A failure leaves what it has."""
    output = output_for(name, "x", live=True)
    try:
        with about_output(name):
            output.open()
            with io.BufferedWriter(output.file) as file:
                yield file
    except FileExistsError:
        raise UserError(f"{name} is there already, and {option('follow')} writes only a new file") from None
    except UnknownPath:  # a dropped path was never seen, so no record has been written
        os.unlink(name)
        raise
    finally:
        output.close()


@contextlib.contextmanager
def about_output(target: Target) -> Iterator[None]:
    """Add the output's name to an error such as a full disk, which Python raises with no name."""
    try:
        yield
    except OSError as error:
        if error.errno in _CANNOT_GROW and not error.filename:
            error.filename = shown_target(target)
        raise


def shown_target(target: Target) -> str:
    if isinstance(target, str):
        return without_secrets(target)
    return "standard output" if target is getattr(sys.stdout, "buffer", None) else "the file object"


def output_format(target: Target, given: str | None, suffixes: Mapping[str, str] = SUFFIXES) -> str:
    """Give the format that an output's name implies, unless one is given."""
    name = without_secrets(target) if isinstance(target, str) else ""
    named = promise_of(target).format
    by_suffix = suffixes.get(os.path.splitext(name)[1].lower()) if named is None else None  # such as .png
    if by_suffix and given not in (None, by_suffix):
        raise UserError(f"{name} would be read as .{by_suffix}, so it cannot be written as {given}")
    format = given or by_suffix or (named.name if named and named.is_converted else None)
    format = format or ("bin" if is_folder(target) else None)
    if format is None:
        if named is not None:
            format_to_write(target)  # which says that this format cannot be written
        advice = f"end it in {', '.join(suffixes)}, or give" if name else "give"
        raise UserError(f"cannot tell the format of {shown_target(target)}: {advice} {option('to')}")
    if format not in CONVERTED and format not in suffixes.values():
        raise ValueError(f"the format must be one of {', '.join(CONVERTED)}, not {format!r}")
    format_to_write(target, format)
    if is_pattern(target) and format != "ev":
        raise UserError(
            f"a * stands for the number of a shard, and only .ev files are written as shards: {name}"
        )
    return format


def holds_many(target: Target, format: str) -> bool:
    """Say whether an output has room for more than one record."""
    if format == "bin":
        return is_folder(target)
    return format in CONVERTED and CONVERTED[format].holds_many


def is_pattern(target: Target) -> bool:
    """Say whether it names shards, as `part-*.ev` does."""
    return isinstance(target, str) and "*" in without_secrets(target)


def is_folder(target: Target) -> bool:
    return isinstance(target, str) and (target.endswith(("/", os.sep)) or os.path.isdir(target))


def require_streaming_for_follow(output: Destination) -> None:
    """Raise if a live log is to go into a format that cannot be read while it grows."""
    if output.is_live and not (output.format in CONVERTED and CONVERTED[output.format].streams):
        raise UserError(
            f"{option('follow')} can write .ev, .evt and .jsonl, since the other formats need an end"
        )
