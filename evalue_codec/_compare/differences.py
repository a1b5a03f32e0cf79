"""Compares two values, path by path."""

import itertools
import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from .._codec.decoding import rebuilt
from .._codec.sparse_tensor import SparseTensor, from_parts, parts_of
from .._format import sparse_layouts
from .._format.dtypes import FLOAT4_PAIR, Array, code_of, dtype_name
from .._format.layout import layout_name, order_of, tensor_text
from .._format.named import DTYPE, STRUCTURED, Named
from .._format.paths import Steps, format_path, printable
from .._format.tags import is_int64
from .._format.text import brief
from .._frames.codec import dumps
from .._helpers.public import public
from .._lazy.references import TensorRef, spec_of
from .._values.arrays import as_numbers, widened
from .._values.coordinates import aligned
from .._values.plain import are_identical
from .._values.tree import MISSING, attributes, is_flat, is_leaf, leaves, unnamed
from .digest import digest_of_loaded
from .numbers import Tolerance, differing_bits, distance
from .pairing import as_compared, paired_contents, paired_parts
from .rules import Rules

Kind = Literal["missing", "type", "dtype", "shape", "layout", "values"]
_CONTEXT = 20  # characters
_LONGEST_ATTRIBUTES = 300
_DENSE = (np.ndarray, TensorRef)
_TENSORS = (*_DENSE, SparseTensor)


@public
@dataclass(frozen=True, slots=True)
class Difference:
    """One way in which two values differ at one path.

    Attributes:
        path: Where, as `evalue get` takes it.
        kind: "missing", "type", "dtype", "shape", "layout" or "values".
        first, second: The two sides as text, or None for one that is missing. For "values" they are the
            elements with the largest error.
        max_error, index: That error, among the elements over the tolerance, and where in the tensor it is.
        share: What part of the elements is over the tolerance.
        cosine: The cosine similarity of the finite elements.
        record: The number of the record or the call, where there are several.
        snr: The signal-to-noise ratio of the finite elements in dB, with the first side as the signal.
    """

    path: str
    kind: Kind
    first: str | None
    second: str | None
    max_error: float | None = None
    index: tuple[int, ...] | None = None
    share: float | None = None
    cosine: float | None = None
    record: int | None = None
    snr: float | None = None

    def __str__(self) -> str:
        record = "" if self.record is None else f"record {self.record}: "
        return f"{record}{self.path}: {self.kind}: {', '.join(facts_of(self))}"


def facts_of(found: Difference) -> list[str]:
    """The two sides, and then what was measured, each as a short text."""
    if found.kind == "missing":
        side = printable(found.first or found.second or "")
        return [f"only in the {'second' if found.first is None else 'first'}: {side}"]
    facts = [
        printable(f"{found.first} vs {found.second}") + (f" at {list(found.index)}" if found.index else "")
    ]
    if found.max_error is not None:
        facts.append(f"max error {found.max_error:.3g}")
    if found.index and found.share is not None:
        facts.append(f"{100 * found.share:.3g}% over tolerance")
    if found.index and found.cosine is not None:
        facts.append(f"cosine {found.cosine:.6f}")
    if found.index and found.snr is not None and math.isfinite(found.snr):
        facts.append(f"SNR {found.snr:.1f} dB")
    return facts


def differences(a: Any, b: Any, rules: Rules) -> Iterator[Difference]:
    """Find the differences between two values that are already plain, as decoded ones are."""
    if "containers" not in rules.ignored:
        return _differences(a, b, rules, ())
    pairs = _across_containers(a, b, ())
    return (found for steps, (x, y) in pairs for found in _node_differences(x, y, rules, steps))


def _differences(a: Any, b: Any, rules: Rules, steps: Steps) -> Iterator[Difference]:
    a, b = as_compared(a), as_compared(b)
    if is_leaf(a) or is_leaf(b) or type_name(a) != type_name(b):
        yield from _node_differences(a, b, rules, steps)
    elif isinstance(a, Named):
        yield from _named_differences(a, b, rules, steps)
    elif not (are_identical(a, b) or _are_same_rows(a, b)):
        for step, first, second in paired_parts(a, b):
            yield from _differences(first, second, rules, (*steps, step))


def _are_same_rows(a: Any, b: Any) -> bool:
    """A quick way to find that two long lists of scalars are equal, as most are."""
    return is_flat(a) and is_flat(b) and a == b and dumps(a) == dumps(b)  # since 1 == 1.0, and 0.0 == -0.0


def _named_differences(a: Named, b: Named, rules: Rules, steps: Steps) -> Iterator[Difference]:
    """Compare the contents. If those agree, also compare what `type_name` leaves out."""
    has_differed = False
    for inner, x, y in paired_contents(a, b):
        for found in _differences(x, y, rules, (*steps, *inner)):
            has_differed = True
            yield found
    if has_differed or (a.name == STRUCTURED and "dtype" in rules.ignored):
        return
    first, second = attributes(a), attributes(b)
    if a.name != b.name:
        yield Difference(format_path(steps), "type", *_where_they_part(a.name, b.name))
    elif (first or second) and not _have_one_digest(first, second):
        kind: Kind = "dtype" if a.name == STRUCTURED else "type"
        yield Difference(format_path(steps), kind, _attributes_text(a), _attributes_text(b))


def _attributes_text(value: Named) -> str:
    facts = attributes(value)
    if value.name == STRUCTURED and facts.keys() == {"dtype", "shape", "scalar"}:
        return f"{rebuilt(Named(DTYPE, facts['dtype']))} {facts['shape']}"[:_LONGEST_ATTRIBUTES]
    return ascii(facts)[:_LONGEST_ATTRIBUTES]


def _have_one_digest(a: object, b: object) -> bool:
    return are_identical(a, b) or digest_of_loaded(a) == digest_of_loaded(b)


def _across_containers(a: Any, b: Any, steps: Steps) -> Iterator[tuple[Steps, tuple[Any, ...]]]:
    """Dicts with a key in common go by key, and all else by the order of its leaves, without the Nones."""
    a = unnamed(a)
    b = unnamed(b)
    if isinstance(a, dict) and isinstance(b, dict) and a.keys() & b.keys():
        for key in a | b:
            yield from _across_containers(a.get(key, MISSING), b.get(key, MISSING), (*steps, key))
        return
    if isinstance(a, list | tuple) and isinstance(b, list | tuple) and _is_alike_in_parts(a, b):
        for index, items in enumerate(zip(a, b, strict=True)):
            yield from _across_containers(items[0], items[1], (*steps, index))
        return
    if any(isinstance(side, _DENSE) for side in (a, b)):
        a = _as_tensor_if_numbers(a)
        b = _as_tensor_if_numbers(b)
    sides = _present_leaves(a), _present_leaves(b)
    for (first, x), (second, y) in itertools.zip_longest(*sides, fillvalue=((), MISSING)):
        telling = max(first, second, key=_how_telling)
        yield (*steps, *telling), (x, y)


def _as_tensor_if_numbers(value: Any) -> Any:
    array = as_numbers(value)
    return value if array is None else array


def _present_leaves(value: Any) -> list[tuple[Steps, Any]]:
    return [(steps, leaf) for steps, leaf in leaves(value) if leaf is not None and leaf is not MISSING]


def _how_telling(path: Steps) -> tuple[bool, int]:
    """A path with a key says more than one of positions, and a long one more than a short one."""
    return any(isinstance(step, str) for step in path), len(path)


def _is_alike_in_parts(a: Any, b: Any) -> bool:
    """Whether both are as long, and are rows of dicts, whose keys say more than their order does."""
    return len(a) == len(b) and any(
        isinstance(unnamed(x), dict) and isinstance(unnamed(y), dict) for x, y in zip(a, b, strict=True)
    )


def _node_differences(a: Any, b: Any, rules: Rules, steps: Steps) -> Iterator[Difference]:
    if type(a) is np.ndarray and are_identical(a, b):
        return
    if "dtype" in rules.ignored and type(a) is not type(b):
        a, b = (np.asarray(side) if _is_number(side) else side for side in (a, b))
    if a is MISSING or b is MISSING:
        first, second = (None if side is MISSING else type_name(side) for side in (a, b))
        yield Difference(format_path(steps), "missing", first, second)
    elif isinstance(a, _TENSORS) and isinstance(b, _TENSORS):
        yield from _tensor_differences(a, b, rules, format_path(steps))
    elif isinstance(a, np.generic) and isinstance(b, np.generic):
        yield from _tensor_differences(np.asarray(a), np.asarray(b), rules, format_path(steps))
    elif type_name(a) != type_name(b):
        yield Difference(format_path(steps), "type", type_name(a), type_name(b))
    elif is_leaf(a) and (a != b or (isinstance(a, float | complex) and not _have_one_digest(a, b))):
        yield from _scalar_differences(
            a, b, rules.tolerance("" if type(a) is int else "float64"), format_path(steps)
        )


def _is_number(value: Any) -> bool:
    return isinstance(value, bool | float | complex | np.generic) or is_int64(value)


def _scalar_differences(a: Any, b: Any, tolerance: Tolerance, path: str) -> Iterator[Difference]:
    found = Difference(path, "values", *_where_they_part(a, b), index=(), share=1.0)
    if type(a) is int:
        error, size = (number if number.bit_length() < 1000 else math.inf for number in (abs(a - b), abs(b)))
        if error == math.inf or error > tolerance.atol + (tolerance.rtol and tolerance.rtol * size):
            yield replace(found, max_error=error)
    elif isinstance(a, float | complex):
        if (measured := distance(np.array(a), np.array(b), tolerance)).over:
            yield replace(found, max_error=measured.max_error)
        elif tolerance.is_none:
            yield from _bit_differences(np.array(a), np.array(b), path)
    else:
        yield found


def _where_they_part(a: Any, b: Any) -> tuple[str, str]:
    """Two short texts. Long strings are shown from just before the first place at which they differ."""
    if type(a) is not type(b) or not isinstance(a, str | bytes):
        return brief(a), brief(b)
    at = sum(itertools.takewhile(bool, map(operator.eq, a, b)))
    if at < 2 * _CONTEXT:
        return brief(a), brief(b)
    start = at - _CONTEXT
    return f"…{brief(a[start:])}", f"…{brief(b[start:])} (they part at {at})"


def _tensor_differences(a: Any, b: Any, rules: Rules, path: str) -> Iterator[Difference]:
    dtypes = (dtype_name(a.dtype), dtype_name(b.dtype))
    layout_names = (_layout(a), _layout(b))
    families = {
        (side.dtype.kind in "TO" and side.dtype.kind, code_of(side.dtype) == FLOAT4_PAIR) for side in (a, b)
    }
    if dtypes[0] != dtypes[1] and ("dtype" not in rules.ignored or len(families) > 1):
        yield Difference(path, "dtype", *dtypes)
    if a.shape != b.shape:
        yield Difference(path, "shape", tensor_text("", a.shape), tensor_text("", b.shape))
        return
    if layout_names[0] != layout_names[1] and "layout" not in rules.ignored:
        yield Difference(path, "layout", *layout_names)
    tolerance = rules.tolerance(*dtypes)
    is_exact = tolerance.is_none and dtypes[0] == dtypes[1]
    if len(families) > 1:
        return
    if a.dtype.kind in "TO":
        yield from _string_differences(a, b, path)
    elif isinstance(a, _DENSE) and isinstance(b, _DENSE):
        yield from _value_differences(a, b, tolerance, path, is_exact=is_exact)
    elif found := list(_sparse_differences(a, b, tolerance, path)):
        yield from found
    elif is_exact and layout_names[0] == layout_names[1] and "layout" not in rules.ignored:
        yield from _entry_differences(a, b, path)


def _value_differences(
    a: Any, b: Any, tolerance: Tolerance, path: str, *, is_exact: bool = False
) -> Iterator[Difference]:
    """With `is_exact`, numbers that are equal must have the same bits too."""
    if not math.prod(a.shape):
        return
    if code_of(a.dtype) == FLOAT4_PAIR:
        a = widened(np.asarray(a))
        b = widened(np.asarray(b))
    over, max_error, index, (first, second), cosine, snr, may_differ_in_bits = distance(a, b, tolerance)
    if over:
        yield Difference(
            path,
            "values",
            str(first),
            str(second),
            max_error,
            index,
            over / math.prod(a.shape),
            cosine,
            snr=snr,
        )
    elif is_exact and may_differ_in_bits:
        yield from _bit_differences(a, b, path)


def _bit_differences(a: Any, b: Any, path: str) -> Iterator[Difference]:
    """Report zeros of opposite signs and NaNs of other bits, which change a digest."""
    if found := differing_bits(a, b):
        share = found.elements / math.prod(a.shape)
        yield Difference(path, "values", *found.texts, max_error=0.0, index=found.place, share=share)


def _entry_differences(a: SparseTensor, b: SparseTensor, path: str) -> Iterator[Difference]:
    """Report two sparse tensors of the same values that store them differently, which changes a digest."""
    if not _have_one_digest(a, b):
        first, second = (f"{side.nnz} entries with {side.indices[0].dtype} indices" for side in (a, b))
        yield Difference(path, "layout", first, second if first != second else "others, or in another order")


def _string_differences(a: Array, b: Array, path: str) -> Iterator[Difference]:
    # numpy's own comparison of text stops at a NUL.
    if len(places := np.argwhere(a.astype(object) != b.astype(object))):
        index = tuple(map(int, places[0]))
        yield Difference(
            path, "values", *_where_they_part(a[index], b[index]), index=index, share=len(places) / a.size
        )


def _sparse_differences(a: Any, b: Any, tolerance: Tolerance, path: str) -> Iterator[Difference]:
    """Compare at the positions that either side stores, and never expand the shape."""
    if not math.prod(a.shape):
        return
    first, second = aligned(*map(_summable, (a, b)))
    positions = np.concatenate([first.indices[0], second.indices[0]], axis=1)
    zeros = np.zeros_like(second.values, first.values.dtype), np.zeros_like(first.values, second.values.dtype)
    stored, x = sparse_layouts.sum_duplicates(positions, np.concatenate([first.values, zeros[0]]))
    _, y = sparse_layouts.sum_duplicates(positions, np.concatenate([zeros[1], second.values]))
    for found in _value_differences(x, y, tolerance, path):
        assert found.index and found.share
        index = (*map(int, stored[:, found.index[0]]), *found.index[1:])
        yield replace(found, index=index, share=found.share * x.size / math.prod(a.shape))


def _summable(tensor: Any) -> SparseTensor:
    if isinstance(tensor, _DENSE):
        return SparseTensor.from_dense(widened(np.asarray(tensor)))
    parts = sparse_layouts.to_coo(parts_of(tensor))
    values = widened(parts.values)
    return from_parts(
        sparse_layouts.coo(parts.shape + values.shape[parts.values.ndim :], parts.indices[0], values)
    )


def _layout(tensor: Any) -> str:
    if isinstance(tensor, SparseTensor):
        return tensor.layout
    return layout_name(spec_of(tensor).order if isinstance(tensor, TensorRef) else order_of(tensor))


def type_name(value: Any) -> str:
    if isinstance(value, _TENSORS):
        return tensor_text(dtype_name(value.dtype), value.shape)
    if isinstance(value, np.generic):
        return f"{dtype_name(value.dtype)} scalar"
    if isinstance(value, Named):
        # A structured array's dtype and shape show in its columns.
        facts = [
            f"{key}={item}" for key, item in attributes(value).items() if is_leaf(item) and item is not None
        ]
        return printable(" ".join(["Named", value.name[:80], *sorted(facts)]))
    return "None" if value is None else type(value).__name__
