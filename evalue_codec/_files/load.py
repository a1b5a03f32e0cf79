"""`load`: reads the one value of a file."""

import contextlib
import os
from typing import Any, TypedDict, TypeVar, Unpack, overload

from .._codec.frameworks import Framework
from .._codec.registry import Registry
from .._format.limits import Limits
from .._frames.decoder import RecordDecoder
from .._helpers.public import public
from .._log.small_files import try_to_load
from .._sources.opening import open_unchecked
from .._sources.options import SourceOptions
from .._storage.locations import File, StorageOptions
from .._storage.pending import wait_for_saves

T = TypeVar("T")


class LoadOptions(TypedDict, total=False):
    """The keyword options that `load`, `Reader` and the datasets share, but for `type`."""

    mmap: bool
    framework: Framework
    limits: Limits | None
    registry: Registry | None
    storage_options: StorageOptions


class _Options(LoadOptions, total=False):
    select: str | None
    format: str | None
    lossy: bool


@overload
def load(file: File, *, type: type[T], **options: Unpack[_Options]) -> T: ...
@overload
def load(file: File, *, type: Any = ..., **options: Unpack[_Options]) -> Any: ...
@public
def load(
    file: File,
    *,
    type: Any = None,
    select: str | None = None,
    format: str | None = None,
    lossy: bool = False,
    mmap: bool = False,
    framework: Framework = "numpy",
    limits: Limits | None = None,
    registry: Registry | None = None,
    storage_options: StorageOptions = None,
) -> Any:
    """Read the value that `save` wrote, and verify its checksums.

    Args:
        file: A path, a URL or a binary file object. It must be finished, and hold exactly one record.
            A name such as `x.safetensors` or `x.json` chooses that format, and a folder may hold a model from
            the Hugging Face Hub or a checkpoint of many ranks. A file object, or a name that ends in `.ev`,
            is only ever read as .ev.
        type: An annotation, such as a dataclass or `list[int]`. The value is checked, and returned as that.
        select: A path, such as `"model"`, `"batches[*].labels"` or `"w[3, 10:20]"`. Only that part is read.
        format: The format, if the name does not say. A file of `torch.save` always needs `format="pt"`.
        lossy: Read another format even if a part of it is lost, such as a key that JSON repeats.
        mmap: Map large tensors copy-on-write from a local path, and leave their data unverified.
        framework: What tensors come back as: "numpy", "torch" or "jax".
        limits: Bounds on what the bytes may ask for.
        registry: The registered types to rebuild, in place of those of `register`.
        storage_options: Passed to fsspec for a URL.

    Raises:
        DecodeError: The file is damaged, cut short or not of its format, or it holds several records.
        ValidationError: The value is not of that `type`. The error has the path.
        PathError: The value has nothing at `select`.

    >>> ev.save({"model": {"bias": np.ones(2)}, "step": 7}, "checkpoint.ev")
    >>> ev.load("checkpoint.ev", select="model")
    {'bias': array([1., 1.])}
    """
    decoder = RecordDecoder(maps_blobs=mmap, type=type, framework=framework, limits=limits, registry=registry)
    if select is None and format is None and not mmap and isinstance(file, str | os.PathLike):
        wait_for_saves(file)
        if found := try_to_load(file, decoder):
            return found[0]
    options = SourceOptions(
        format, needs_index=select is not None, storage_options=storage_options, lossy=lossy
    )
    with contextlib.closing(open_unchecked(file, decoder, options)) as records:
        if select is None:
            return records.only_value()
        selection = records.indexed().selection()
        from .._paths.parse import parse_path

        steps = parse_path(select)
        return selection.checked(selection.value_at(steps), steps)
