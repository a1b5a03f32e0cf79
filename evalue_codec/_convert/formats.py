"""Finds the module of a format by its name, and reads a file with it."""

import importlib
from collections.abc import Sequence
from typing import Any

from .._file_formats import CONVERTED
from .._format.errors import UserError
from .._frames.round_trip import as_loaded
from .._helpers.spelling import option
from .._storage.sources import Source, as_file
from .faults import parsing
from .options import ForeignOptions


def module_for(name: str) -> Any:
    return importlib.import_module(f".{name.replace('-', '_')}", __package__)


def read(name: str, source: Source, options: ForeignOptions) -> Sequence[Any]:
    """Read the records, as the plain values that a .ev file would give. Some tensors may be `TensorRef`s."""
    if name == "pt" and not options.allows_pickle:
        raise UserError(
            "a file of torch.save is a pickle, so it is never read by its name alone; "
            f"if you trust it, give {option('format', 'pt', of='load, Reader and convert')}"
        )
    with parsing(name):
        module = module_for(name)
        if hasattr(module, "TEXT"):
            from .text_files import open_text

            return open_text(module.TEXT, source, options)
        if hasattr(module, "open_lazily") and (found := module.open_lazily(source, options)) is not None:
            return found  # type: ignore[no-any-return]
        records = module.read(as_file(source), options)
    if CONVERTED[name].is_plain:
        return records  # type: ignore[no-any-return]
    return [as_loaded(record, keeps_marks=options.keeps_marks) for record in records]
