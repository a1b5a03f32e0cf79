"""What a format loses of a value. That is found by writing it, and reading it back."""

import functools
import io
import re
from collections.abc import Callable, Iterable, Mapping
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from .._engine import parse_usual_json
from .._file_formats import CONVERTED, Format
from .._format.dtypes import code_of
from .._format.errors import LossError
from .._format.layout import TensorSpec, order_of
from .._format.limits import MAX_DECIMAL_BITS, NO_LIMITS
from .._format.named import BIGINT, MADE_OF_TENSORS, MAP, Named
from .._format.tags import is_int64
from .._frames.codec import dumps
from .._frames.round_trip import as_loaded
from .._helpers.spelling import option
from .._lazy.in_pieces import read_tensors
from .._lazy.references import TensorRef, spec_of
from .._storage.sources import FileObjectSource
from .._values.plain import Outlines, is_plain, is_plain_or_named
from .._values.tree import as_stored, leaves, rebuild
from .bin import is_raw
from .fitting import is_dict_of_arrays
from .formats import module_for, read
from .options import ForeignOptions

if TYPE_CHECKING:
    from .._compare.differences import Difference

_SHOWN = 4
_MANY = 100  # tensors, from which only some go through the trial
_LONGEST_NAME = 1000
# Words joined by dots or slashes. "__metadata__" is special in safetensors, and a last "npy" in npz.
_KEPT_NAME = re.compile(r"(?!__)(?:[\w-]+[./])*(?!npy$)[\w-]+", re.ASCII)
_WORTH_SHRINKING = 16 << 10
_MANY_SMALL = 1 << 20  # bytes, in smaller tensors together


class Losses:
    """Collects them. Unless they are allowed, the first is an error."""

    def __init__(self, format: str, *, are_allowed: bool) -> None:
        self.format = format
        self.are_allowed = are_allowed
        self._found = dict[str, None]()

    @property
    def is_full(self) -> bool:
        """Whether no further loss would change the summary."""
        return len(self._found) > _SHOWN

    def add(self, *found: str) -> None:
        if not self.is_full:
            self._found.update(dict.fromkeys(found))
        if self._found and not self.are_allowed:
            raise LossError(
                f"{self.format} would lose {self}. Give {option('lossy', True)} to convert anyway"
            )

    def __str__(self) -> str:
        shown = "; ".join(list(self._found)[:_SHOWN])
        return f"{shown}; and more" if self.is_full else shown


def write_checked(
    values: Iterable[Any], file: IO[bytes], losses: Losses, metadata: Mapping[str, Any]
) -> None:
    """Write values, each after a trial, unless an earlier one has shown what becomes of it."""
    format = CONVERTED[losses.format]
    write = module_for(format.name).write
    if format.holds_metadata:
        write = functools.partial(write, metadata=metadata)
    tried = Outlines(with_names=True)
    for value in values:
        if format.goes_by_outline and (losses.is_full or not _is_new(value, tried)):
            write(value, file)
        else:
            _write_after_trial(value, write, file, losses)


def _is_new(value: Any, tried: Outlines) -> bool:
    """Say whether a value needs a trial."""
    if not tried.is_new(value):
        return False
    return is_plain_or_named(value) or tried.is_new(rebuild(_with_outline, value))


def _with_outline(node: Any) -> Any:
    """Replace a node that has no outline by a name that says all that its loss can depend on."""
    if type(node) is int and not is_int64(node) and node.bit_length() <= MAX_DECIMAL_BITS:
        return Named(BIGINT, None)
    if type(node) is dict and not all(type(key) is str for key in node):
        return Named(MAP, {repr(key): item for key, item in node.items()})
    if type(node) is np.ndarray and not node.flags.c_contiguous:
        return Named(f"{node.dtype} {node.shape} {node.strides}", None)
    return as_stored(node)


def _write_after_trial(value: Any, write: Callable[..., None], file: IO[bytes], losses: Losses) -> None:
    """A small stand-in for each large tensor shows what would become of its name, dtype and layout."""
    tried = _one_of_each_kind(value) if CONVERTED[losses.format].is_flat else value
    least = _least_to_shrink(tried)
    sample = read_tensors(tried) if least is None else _shrunk(tried, least)
    trial = io.BytesIO()
    write(sample, trial)
    found = _read_back(trial, CONVERTED[losses.format])
    changes = _changes(as_loaded(sample) if CONVERTED[losses.format].takes_marks else sample, found)
    losses.add(*(_as_loss(change, has_stand_ins=least is not None) for change in changes))
    if least is None and tried is value:
        file.write(trial.getvalue())
    else:
        write(value if CONVERTED[losses.format].in_pieces else read_tensors(value), file)


def _read_back(trial: io.BytesIO, format: Format) -> Any:
    if format.name.startswith("json") and (found := parse_usual_json(trial.getvalue().decode())) is not None:
        return found
    trial.seek(0)
    options = ForeignOptions(NO_LIMITS, keeps_marks=format.holds_marks)
    return read_tensors(read(format.of_each_record or format.name, FileObjectSource(trial), options)[0])


def _changes(sample: Any, found: Any) -> "list[Difference]":
    """List what a trial has changed. A part that was renamed is listed once, under its old name."""
    if dumps(found) == dumps(sample):
        return []
    from .._compare.differences import differences
    from .._compare.rules import Rules

    changes = list(differences(sample, found, Rules()))
    return [change for change in changes if change.first is not None] or changes


def _one_of_each_kind(value: Any) -> Any:
    """Of many plain tensors under names that every format keeps, one for each dtype and shape."""
    if not (is_dict_of_arrays(value) and len(value) > _MANY and is_plain(value)):
        return value
    if max(map(len, value)) > _LONGEST_NAME or not all(map(_KEPT_NAME.fullmatch, value)):
        return value
    name_by_kind = {(array.dtype, array.shape): name for name, array in value.items()}
    return {name: value[name] for name in name_by_kind.values()}


def _least_to_shrink(value: Any) -> int | None:
    """The size from which a value's tensors get stand-ins, or None if none need to."""
    sizes: list[int] = []

    def note_size(node: Any) -> Any:
        if is_raw(node):
            sizes.append(node.nbytes)
        return node

    rebuild(note_size, value, enters_flat=False)
    if sum(size for size in sizes if size < _WORTH_SHRINKING) >= _MANY_SMALL:
        return 1
    return _WORTH_SHRINKING if max(sizes, default=0) >= _WORTH_SHRINKING else None


def _shrunk(value: Any, least: int) -> Any:
    def shrink(node: Any) -> Any:
        if isinstance(node, Named) and node.name in MADE_OF_TENSORS:  # whose shapes must agree
            kept.update(id(leaf) for _, leaf in leaves(node))
        if not is_raw(node) or node.nbytes < least or id(node) in kept:
            return node
        order = spec_of(node).order if isinstance(node, TensorRef) else order_of(node)
        spec = TensorSpec(code_of(node.dtype) or 0, tuple(min(dim, 2) for dim in node.shape), order)
        return spec.over(bytearray(spec.nbytes))

    kept: set[int] = set()
    return read_tensors(rebuild(shrink, value, enters_flat=False))


def _as_loss(difference: "Difference", *, has_stand_ins: bool) -> str:
    place = "the value" if difference.path == "." else difference.path
    if difference.first is None:
        return f"the absence of {place}"
    if difference.second is None:
        return f"{place} (renamed or left out)"
    change = f"{difference.first} becomes {difference.second}"
    if has_stand_ins and difference.kind == "type":  # whose shapes are not the user's
        change = re.sub(r"\[[\d,]*\]", " tensor", change)
    return f"the {difference.kind} of {place} ({change})"
