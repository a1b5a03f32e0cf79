"""Other formats, one module each.

A module has `read(file, options)`, which returns the file's records, and `write(value, file)`. `write` stores
the nearest thing that the format can hold, and `losses` finds what that loses by reading it back.
A format that can be read a part at a time has `open_lazily(source, options)` too.
"""

import contextlib
import importlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .._files.sources import Source, as_file
from .._format.limits import Limits

SUFFIXES = {
    ".ev": "ev",
    ".npy": "npy",
    ".npz": "npz",
    ".safetensors": "safetensors",
    ".pt": "pt",
    ".pth": "pt",
    ".pb": "onnx",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
    ".arrow": "arrow",
    ".feather": "arrow",
    ".bin": "bin",
    ".raw": "bin",
    ".bpte": "bpte",
}
FORMATS = (*dict.fromkeys(SUFFIXES.values()), "value", "executorch")
"""`value` is what `ev.dumps` gives."""

TABLES = ("parquet", "arrow")
HOLD_MANY_RECORDS = ("ev", "jsonl", "bpte", *TABLES)
WRITTEN_IN_PIECES = ("npy", "npz", "safetensors", "json", "jsonl")
"""Their `write` takes `TensorRef`s."""


class ReadOptions(NamedTuple):
    limits: Limits
    like: Any = None  # for raw bytes: a value whose tensors have their dtypes, shapes and layouts
    lossy: bool = False  # whether a key that is repeated, or a remark, may be lost
    tensor_lists: bool = False  # whether every list of numbers in a table is a tensor
    is_layout_known: bool = False  # whether raw bytes are known to lie as the tensors of `like` do


def module_for(name: str) -> Any:
    return importlib.import_module(f".{name}", __name__)


def read(name: str, source: Source, options: ReadOptions) -> Sequence[Any]:
    """The records, as the plain values that a .ev file would give. Some tensors may be `TensorRef`s."""
    from .._records.round_trip import as_loaded

    with parsing(name):
        module = module_for(name)
        if hasattr(module, "open_lazily") and (found := module.open_lazily(source, options)) is not None:
            return found  # type: ignore[no-any-return]
        records = module.read(as_file(source), options)
    return records if name in ("value", "executorch") else [as_loaded(record) for record in records]


@contextlib.contextmanager
def parsing(name: str) -> Iterator[None]:
    try:
        yield
    except (ImportError, MemoryError, OSError, UserError):
        raise
    except Exception as error:  # each library has exceptions of its own
        raise UserError(f"not a valid {name} file: {error}") from error


class UserError(ValueError):
    """Has a message that is complete as it is."""
