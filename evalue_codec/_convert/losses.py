"""What a format loses of a value. That is found by writing it, and reading it back."""

import io
from collections.abc import Iterable
from typing import IO, Any

from .._codec.codec import dumps
from .._debug.differences import Difference, differences, type_name
from .._debug.rules import Rules
from .._files.lazy import TensorRef, spec_of
from .._files.sources import FileObjectSource
from .._files.streaming import read_tensors
from .._format.dtypes import code_of
from .._format.layout import TensorSpec, order_of
from .._format.limits import NO_LIMITS
from .._format.named import MADE_OF_TENSORS, Named
from .._format.paths import format_path
from .._values.tree import leaves, rebuild
from . import WRITTEN_IN_PIECES, ReadOptions, UserError, module_for, read
from .bin import is_raw

_SHOWN = 4
_WORTH_SHRINKING = 16 << 10


class Losses:
    """Collects them. Unless they are allowed, the first is an error."""

    def __init__(self, format: str, *, are_allowed: bool) -> None:
        self.format, self._are_allowed, self._found = format, are_allowed, dict[str, None]()

    def add(self, *found: str) -> None:
        if len(self._found) <= _SHOWN:
            self._found.update(dict.fromkeys(found))
        if self._found and not self._are_allowed:
            raise UserError(f"{self.format} would lose {self}. Give --lossy to convert anyway")

    def __str__(self) -> str:
        return "; ".join(list(self._found)[:_SHOWN]) + "; and more" * (len(self._found) > _SHOWN)


def write_checked(values: Iterable[Any], file: IO[bytes], losses: Losses) -> None:
    """A small stand-in for each large tensor shows what would become of its name, dtype and layout."""
    write = module_for(losses.format).write
    for value in values:
        is_large, trial = any(_is_large(leaf) for _, leaf in leaves(value)), io.BytesIO()
        sample = _shrunk(value) if is_large else read_tensors(value)
        write(sample, trial)
        trial.seek(0)
        found = read_tensors(read(losses.format, FileObjectSource(trial), ReadOptions(NO_LIMITS))[0])
        if dumps(found) != dumps(sample):
            losses.add(
                *(_as_loss(change, value) for change in differences(sample, found, Rules()) if change.first)
            )
        if is_large:
            write(value if losses.format in WRITTEN_IN_PIECES else read_tensors(value), file)
        else:
            file.write(trial.getvalue())


def _is_large(leaf: Any) -> bool:
    return is_raw(leaf) and leaf.nbytes >= _WORTH_SHRINKING


def _shrunk(value: Any) -> Any:
    def shrink(node: Any) -> Any:
        if isinstance(node, Named) and node.name in MADE_OF_TENSORS:  # whose shapes must agree
            kept.update(id(leaf) for _, leaf in leaves(node))
        if not _is_large(node) or id(node) in kept:
            return node
        order = spec_of(node).order if isinstance(node, TensorRef) else order_of(node)
        spec = TensorSpec(code_of(node.dtype) or 0, tuple(min(dim, 2) for dim in node.shape), order)
        return spec.over(bytearray(spec.nbytes))

    kept: set[int] = set()
    return read_tensors(rebuild(shrink, value))


def _as_loss(difference: Difference, value: Any) -> str:
    place, first = "the value" if difference.path == "." else difference.path, difference.first
    if difference.second is None:
        return f"{place} (renamed or left out)"
    if difference.kind == "type":  # of the tensor itself, not of its stand-in
        first = next(
            (
                type_name(leaf)
                for steps, leaf in leaves(value)
                if _is_large(leaf) and format_path(steps) == difference.path
            ),
            first,
        )
    return f"the {difference.kind} of {place} ({first} becomes {difference.second})"
