"""What `load_into` reads: a .ev file, a file of another format, or a folder that holds one value."""

import contextlib
import os
from collections.abc import Iterator

from .. import _convert
from .._convert import ForeignOptions, UserError
from .._convert.checkpoint import Rank
from .._convert.folders import open_folder
from .._files.reader import only_record
from .._format import foreign
from .._format.errors import DecodeError
from .._format.frames import HEADER_SIZE
from .._frames.decoder import RecordDecoder
from .._frames.layout import is_foreign
from .._paths.selecting import Selection, TreeSelection
from .._storage.finding import is_folder
from .._storage.locations import File, StorageOptions, without_secrets
from .._storage.opening import open_seekable
from .._storage.sources import Source

_FORMATS = ("safetensors", "pt", "npz", "npy")
_NO_WEIGHTS = "has no model.safetensors, no index of such files and no checkpoint, or has other .ev files"


@contextlib.contextmanager
def opened(
    file: File, decoder: RecordDecoder, storage_options: StorageOptions, rank: Rank
) -> Iterator[Selection]:
    """The stored value, whose tensors can be read until the block ends."""
    name = os.fsdecode(file) if isinstance(file, str | os.PathLike) else ""
    options = ForeignOptions(decoder.limits, keeps_marks=True)
    with contextlib.ExitStack() as stack:

        def kept(source: Source) -> Source:
            return stack.enter_context(contextlib.closing(source))

        try:
            if name and is_folder(name, storage_options):
                folder = open_folder(name, options, storage_options, rank=rank, opened=kept)
                if folder is None:
                    raise UserError(f"the folder {without_secrets(name)} {_NO_WEIGHTS}; name a file in it")
                selection: Selection = TreeSelection(folder.value, decoder)
            else:
                selection = _of_file(kept(open_seekable(file, storage_options)), name, decoder, options)
        except UserError as error:
            raise DecodeError(str(error)) from error
        yield selection


def _of_file(source: Source, name: str, decoder: RecordDecoder, options: ForeignOptions) -> Selection:
    if format := _format_of(source.read(0, HEADER_SIZE), name):
        return TreeSelection(_convert.read(format, source, options)[0], decoder)
    return Selection(only_record(source), decoder)


def _format_of(start: bytes, name: str) -> str | None:
    """None is ours, or else one that reading it as ours will name."""
    if not is_foreign(start) or start.startswith(foreign.LFS_POINTER):
        return None
    by_suffix = foreign.by_suffix(os.path.splitext(without_secrets(name))[1])
    if by_suffix and by_suffix.name in _FORMATS:
        return by_suffix.name
    if start.startswith(foreign.ZIP_MAGIC):  # as a .bin or a .ckpt of torch is
        return "pt"
    return "safetensors" if start[8:9] == b"{" else None
