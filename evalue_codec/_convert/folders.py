"""Folders that hold one value: a model as the Hugging Face Hub keeps it, or a checkpoint of many ranks."""

import fnmatch
import os
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from .._format.errors import UserError
from .._format.named import STATE_DICT, Named
from .._format.paths import quoted
from .._storage.finding import folder_entries, in_folder
from .._storage.locations import StorageOptions, without_secrets
from .._storage.opening import open_seekable
from .._storage.sources import Source
from .._values.tree import attributes, unnamed
from . import checkpoint
from .faults import parsing
from .formats import read
from .json_parsing import parse
from .options import ForeignOptions

Open = Callable[[str], Source]
"""Opens a file of the folder, by its name there."""

_HUB_FILES = {"model.safetensors": "safetensors", "pytorch_model.bin": "pt"}
_INDEX = ".index.json"


class Folder(NamedTuple):
    """Its tensors are still in their files."""

    format: str
    value: Any
    metadata: dict[str, Any]
    paths: list[str]


def open_folder(
    folder: str,
    options: ForeignOptions,
    storage_options: StorageOptions = None,
    *,
    rank: checkpoint.Rank | None = None,
    opened: Callable[[Source], Source] = lambda source: source,
) -> Folder | None:
    """Open a checkpoint or a model's folder, or return None if it is neither.

    `opened` is called with each file that is opened. Otherwise a file closes with its last tensor.
    """
    entries = folder_entries(folder, storage_options)

    def open_file(name: str) -> Source:
        source = opened(open_seekable(in_folder(folder, name), storage_options))
        source.name = without_secrets(in_folder(folder, name))
        return source

    if found := checkpoint.open_checkpoint(folder, entries, open_file, options, rank):
        return Folder("ev", found.value, found.metadata, [in_folder(folder, name) for name in found.files])
    if any(entry.endswith(".ev") for entry in entries):
        return None
    for name, format in _HUB_FILES.items():
        if name in entries or name + _INDEX in entries:
            hub = _open_hub(_entry_point(name, entries, open_file, options), format, open_file, options)
            return hub._replace(paths=[in_folder(folder, path) for path in hub.paths])
    return None


def _entry_point(name: str, entries: Collection[str], open_file: Open, options: ForeignOptions) -> str:
    """Choose between a single file of weights and an index. Saving a model again can leave both behind."""
    index = name + _INDEX
    if name not in entries:
        return index
    stem, suffix = os.path.splitext(name)
    shards = set(fnmatch.filter(entries, f"{stem}-[0-9]*-of-[0-9]*{suffix}"))
    if index in entries:
        shards |= set(_homes_in(open_file(index), options).values()).intersection(entries) - {name}
    if shards:
        raise UserError(
            f"the folder has both {name} and shards such as {min(shards)}, so it is ambiguous which "
            "weights are current; remove the old ones"
        )
    return name


def _open_hub(name: str, format: str, open_file: Open, options: ForeignOptions) -> Folder:
    homes = _homes_in(open_file(name), options) if name.endswith(_INDEX) else None
    files = [name] if homes is None else list(dict.fromkeys(homes.values()))
    weights: dict[str, Any] = {}
    versions: dict[str, Any] = {}  # of the modules, which `torch.save` keeps with a state dict
    metadata: dict[str, Any] = {}
    for file in files:
        try:
            records = read(format, open_file(file), options)
        except UserError as error:
            raise UserError(f"{file}: {error}") from error
        if not isinstance(tensors := unnamed(records[0]), dict):
            raise UserError(f"{file} holds no dict of tensors")
        if homes is not None:
            _require_listed(file, tensors, homes)
        weights |= tensors
        versions |= attributes(records[0]).get("metadata", {}) if isinstance(records[0], Named) else {}
        metadata |= getattr(records, "metadata", {})
    value = Named(STATE_DICT, (weights, {"metadata": versions})) if versions else weights
    return Folder(format, value, metadata, list(dict.fromkeys([name, *files])))


def _homes_in(index: Source, options: ForeignOptions) -> dict[str, str]:
    """The file of each tensor. An index may name no file outside its folder."""
    with parsing("index"):
        homes: dict[str, str] = parse(index.read(0, index.size), options)["weight_map"]
        for file in set(homes.values()):
            if os.path.basename(file) != file or "\\" in file or "::" in file:
                raise ValueError(f"it names {quoted(file)}, which is not in the folder")
    return homes


def _require_listed(file: str, weights: dict[str, Any], homes: dict[str, str]) -> None:
    listed = {key for key, home in homes.items() if home == file}
    for key in sorted(listed.symmetric_difference(weights)):
        verb = "lacks" if key in listed else "has"
        raise UserError(
            f"{file} {verb} {quoted(key)}, unlike what the index says; they are of different models"
        )
