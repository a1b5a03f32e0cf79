"""Other formats, one module each, on their own libraries.

A module has `read(file, options)`, which returns the file's records, and `write(records, file)`. `write`
stores the nearest thing that the format can hold; `convert` finds what that lost by reading it back.
"""

import contextlib
import importlib
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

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
    ".bin": "bin",
    ".raw": "bin",
    ".bpte": "bpte",
}
FORMATS = (*dict.fromkeys(SUFFIXES.values()), "value", "executorch")
"""`value` is what `ev.dumps` gives."""

HOLD_MANY_RECORDS = ("ev", "jsonl", "bpte")


class ReadOptions(NamedTuple):
    limits: Limits
    like: Any = None  # for raw bytes: a value whose tensors have their dtypes, shapes and layouts


def module_for(name: str) -> Any:
    return importlib.import_module(f".{name}", __name__)


def read(name: str, file: IO[bytes], options: ReadOptions) -> list[Any]:
    """The records, as the plain values that a .ev file would give."""
    from .._records.round_trip import as_loaded

    with parsing(name):
        records = module_for(name).read(file, options)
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
