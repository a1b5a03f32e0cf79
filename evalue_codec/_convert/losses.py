"""What a format loses of a value. That is found by writing it, and reading it back."""

import io
import re
from collections.abc import Iterable
from typing import IO, Any

from .._codec.codec import dumps
from .._debug.differences import Difference, differences
from .._debug.rules import Rules
from .._files.lazy import TensorRef, spec_of
from .._files.sources import FileObjectSource
from .._files.streaming import read_tensors
from .._format.dtypes import code_of
from .._format.layout import TensorSpec, order_of
from .._format.limits import NO_LIMITS
from .._format.named import MADE_OF_TENSORS, Named
from .._values.tree import is_flat, leaves, rebuild, walk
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
        is_large, trial = _has_large(value), io.BytesIO()
        sample = _shrunk(value) if is_large else read_tensors(value)
        write(sample, trial)
        trial.seek(0)
        found = read_tensors(read(losses.format, FileObjectSource(trial), ReadOptions(NO_LIMITS))[0])
        if dumps(found) != dumps(sample):
            losses.add(
                *(
                    _as_loss(change, has_stand_ins=is_large)
                    for change in differences(sample, found, Rules())
                    if change.first
                )
            )
        if is_large:
            write(value if losses.format in WRITTEN_IN_PIECES else read_tensors(value), file)
        else:
            file.write(trial.getvalue())


def _has_large(value: Any) -> bool:
    return any(_is_large(node) for _, (node,) in walk(value, enter=lambda node: not is_flat(node)))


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
    return read_tensors(rebuild(shrink, value, enters_flat=False))


def _as_loss(difference: Difference, *, has_stand_ins: bool) -> str:
    place = "the value" if difference.path == "." else difference.path
    if difference.second is None:
        return f"{place} (renamed or left out)"
    change = f"{difference.first} becomes {difference.second}"
    if has_stand_ins and difference.kind == "type":  # whose shapes are not the user's
        change = re.sub(r"\[[\d,]*\]", " tensor", change)
    return f"the {difference.kind} of {place} ({change})"
