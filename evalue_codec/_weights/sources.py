"""What `load_into` reads: a .ev file, a file of another format, or a folder that holds one value."""

import contextlib
import os
from collections.abc import Iterator

from .._convert.checkpoint import Rank
from .._format.errors import DecodeError
from .._frames.decoder import RecordDecoder
from .._paths.selecting import Selection
from .._sources.one_file import open_value_folder
from .._sources.opening import open_unchecked
from .._sources.options import SourceOptions
from .._storage.finding import is_folder
from .._storage.locations import File, StorageOptions, without_secrets
from .._storage.pending import wait_for_saves

_NO_WEIGHTS = "has no model.safetensors, no index of such files and no checkpoint, or has other .ev files"


@contextlib.contextmanager
def opened(
    file: File, decoder: RecordDecoder, storage_options: StorageOptions, rank: Rank
) -> Iterator[Selection]:
    """Give the stored value, whose tensors can be read until the block ends.

    Weights have all kinds of names, such as `.ckpt` and `.bin`, so a named file's bytes may say what it is.
    """
    name = os.fsdecode(file) if isinstance(file, str | os.PathLike) else ""
    options = SourceOptions(
        guesses_format=bool(name), needs_index=True, storage_options=storage_options, rank=rank
    )
    wait_for_saves(file)
    if not (name and is_folder(name, storage_options)):
        records = open_unchecked(file, decoder, options).indexed()
    elif (folder := open_value_folder(name, decoder, options)) is not None:
        records = folder
    else:
        raise DecodeError(f"the folder {without_secrets(name)} {_NO_WEIGHTS}; name a file in it")
    with contextlib.closing(records):
        yield records.selection()
