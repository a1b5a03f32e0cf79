"""Other formats, one module each. `_file_formats.py` has their table.

A module has `read(file, options)`, which returns the file's records, and `write(value, file)`. `write` stores
the nearest thing that the format can hold, and `losses` finds what that loses by reading it back.
A format that can be read a part at a time has `open_lazily(source, options)` too.
"""

import contextlib
import importlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .._file_formats import CONVERTED
from .._format.errors import FormatError, UserError
from .._format.limits import Limits
from .._helpers.spelling import option
from .._storage.sources import Source, as_file

__all__ = ["ForeignOptions", "UserError", "module_for", "parsing", "read"]


class ForeignOptions(NamedTuple):
    limits: Limits
    like: Any = None  # for raw bytes: a value whose tensors have their dtypes, shapes and layouts
    lossy: bool = False  # whether a key that is repeated, or a remark, may be lost
    tensor_lists: bool = False  # whether every list of numbers in a table is a tensor
    is_layout_known: bool = False  # whether raw bytes are known to lie as the tensors of `like` do
    keeps_marks: bool = False  # those of `exact=True`, for an output that can hold them
    allows_pickle: bool = True  # through torch's loader for weights


def module_for(name: str) -> Any:
    return importlib.import_module(f".{name}", __name__)


def read(name: str, source: Source, options: ForeignOptions) -> Sequence[Any]:
    """The records, as the plain values that a .ev file would give. Some tensors may be `TensorRef`s."""
    from .._frames.round_trip import as_loaded

    if name == "pt" and not options.allows_pickle:
        raise UserError(
            "a file of torch.save is a pickle, so it is never read by its name alone; "
            f"if you trust it, give {option('format', 'pt')}"
        )
    with parsing(name):
        module = module_for(name)
        if hasattr(module, "open_lazily") and (found := module.open_lazily(source, options)) is not None:
            return found  # type: ignore[no-any-return]
        records = module.read(as_file(source), options)
    if CONVERTED[name].is_plain:
        return records  # type: ignore[no-any-return]
    return [as_loaded(record, keeps_marks=options.keeps_marks) for record in records]


@contextlib.contextmanager
def parsing(name: str) -> Iterator[None]:
    try:
        yield
    except (ImportError, MemoryError, OSError, UserError):
        raise
    except Exception as error:  # each library has exceptions of its own
        raise FormatError(f"not a valid {name} file: {error}") from error
