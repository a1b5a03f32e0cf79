"""The judge of the law for paths and conditions: plain Python, on values that were loaded whole.

It uses nothing of the package's own evaluation. Where the manual departs from Python, a comment says so.
"""

import argparse
import collections
import dataclasses
import datetime
import decimal
import fnmatch
import math
import operator
import pathlib
import types
import uuid
import warnings
from collections.abc import Mapping

import numpy as np
import scipy.sparse
import torch

import evalue_codec as ev

EACH = type("Each", (), {"__repr__": lambda self: "*"})()
NAMESPACES = argparse.Namespace | types.SimpleNamespace
TENSORS = np.ndarray | torch.Tensor
COLLECTIONS = list | tuple | collections.deque | set | frozenset
_FIELDS = {
    range: ("start", "stop", "step"),
    slice: ("start", "stop", "step"),
    datetime.timedelta: ("days", "seconds", "microseconds"),
    ev.SparseTensor: ("layout", "shape", "indices", "values"),
}
OPERATORS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Lacks(Exception):
    """Python cannot take a step."""


class NoAnswer(Exception):
    """Python raises, or gives something that is not one truth value."""


class Unjudged(Exception):
    """The question is too large for this judge, or the library itself answers it wrongly."""


class AnyOrder(list):
    """What `[*]` finds in a set."""


def path_text(steps):
    def literal(step):
        if isinstance(step, slice):
            return ":".join("" if part is None else str(part) for part in (step.start, step.stop, step.step))
        if isinstance(step, tuple) and any(isinstance(part, slice) or part is ... for part in step):
            return ", ".join(map(literal, step)) + ","
        return "..." if step is ... else repr(step)

    parts = (
        f".{step}" if type(step) is str and step.isidentifier() else f"[{literal(step)}]" for step in steps
    )
    return "".join(parts).removeprefix(".") or "."


def entries(value):
    """A dict's values by key, or an object's by field, or None."""
    if isinstance(value, Mapping):
        return value
    if isinstance(value, NAMESPACES) or (dataclasses.is_dataclass(value) and not isinstance(value, type)):
        return vars(value)
    return None


def fields(value):
    if scipy.sparse.issparse(value):  # the manual: every sparse tensor has the fields of ours
        value = ev.SparseTensor.from_scipy(value)
    if isinstance(value, np.ndarray | np.void) and value.dtype.names:
        return {name: value[name] for name in value.dtype.names}
    return {name: getattr(value, name) for name in _FIELDS.get(type(value), ())}


def index(value, step):
    if (found := entries(value)) is not None or type(step) is str:
        found = fields(value) if found is None else found
        if isinstance(step, slice) or not _has_key(found, step):
            raise Lacks
        return found[step]
    if getattr(value, "is_quantized", False) and isinstance(step, tuple):  # torch keeps a stale axis
        raise Unjudged
    if isinstance(value, np.dtype | type):  # whose subscripts are about types
        raise Lacks
    try:
        with warnings.catch_warnings(action="ignore"):
            return _with_any_step(value, step)
    except (LookupError, TypeError, ValueError, RuntimeError):
        raise Lacks from None


def _has_key(found, step):
    try:
        return step in found
    except TypeError:
        return False


def _with_any_step(value, step):
    """torch has no negative steps, and takes lists of indices that numpy would not."""
    if isinstance(value, torch.Tensor) and is_dense(value):
        places = np.arange(value.numel()).reshape(value.shape)[step]
        return value.reshape(-1)[torch.tensor(np.array(places))]
    return value[step]


def is_dense(value):
    if isinstance(value, torch.Tensor):
        return value.layout == torch.strided and not (value.is_quantized or value.is_nested)
    return isinstance(value, np.ndarray)


def spread(value, step):
    """What a wildcard leads to, by key or by position; or None if the step leads to one place."""
    found = entries(value)
    if type(step) is str and "*" in step and found is not None and step not in found:
        return {
            key: found[key] for key in found if type(key) is str and fnmatch.fnmatchcase(key, step)
        } or None
    if step is not EACH:
        return None
    if found is not None:
        return dict(found)
    if isinstance(value, COLLECTIONS | range) or (isinstance(value, TENSORS) and value.ndim):
        if isinstance(value, range) and value[1000:]:
            raise Unjudged
        return dict(enumerate(value))
    raise Lacks


def follow(value, steps):
    """What `select=` and `get` must give. The rows of a tensor come as a list."""
    if not steps:
        return value
    if (inside := spread(value, steps[0])) is None:
        return follow(index(value, steps[0]), steps[1:])
    found = {key: follow(item, steps[1:]) for key, item in inside.items()}
    if entries(value) is not None:
        return found
    return (AnyOrder if isinstance(value, set | frozenset) else list)(found.values())


def each_at(value, steps):
    """All that a condition looks at."""
    if not steps:
        return [value]
    try:
        inside = spread(value, steps[0])
        items = [index(value, steps[0])] if inside is None else inside.values()
    except Lacks:
        return []
    return [found for item in items for found in each_at(item, steps[1:])]


def picked(value, steps):
    """The keys of a container that a path goes through, and the steps that remain."""
    if isinstance(value, list | tuple) and isinstance(steps[0], slice):
        places = list(range(len(value)))[steps[0]]
        keys, rest = picked(places, steps[1:]) if steps[1:] else (range(len(places)), ())
        return [places[key] for key in keys], rest
    try:
        if (inside := spread(value, steps[0])) is not None:
            return list(inside), steps[1:]
        index(value, steps[0])
    except Lacks:
        return [], ()
    return [
        steps[0] if entries(value) is not None or type(steps[0]) is str else steps[0] % len(value)
    ], steps[1:]


def _contents(value, step):
    """What trimming takes apart: a container, or an object for a step that names a field."""
    if isinstance(value, COLLECTIONS):
        return dict(enumerate(value))
    found = entries(value)
    return dict(found) if found is not None else fields(value) or None if type(step) is str else None


def _rebuilt(value, kept):
    if hasattr(value, "_fields"):  # the manual: a registered namedtuple becomes a dict by position
        return dict(sorted(kept.items()))
    if isinstance(value, set | frozenset):
        return AnyOrder(kept.values())
    items = [kept[key] for key in sorted(kept)] if isinstance(value, COLLECTIONS) else None
    return kept if items is None else tuple(items) if isinstance(value, tuple) else items


def only(value, steps):
    """What `fields` must leave, for one path. Raises `Lacks` if that is nothing."""
    if not steps or value is None:
        return value
    if (contents := _contents(value, steps[0])) is None:
        return follow(value, steps)
    keys, rest = picked(value, steps)
    kept = {}
    for key in keys:
        try:
            kept[key] = only(contents[key], rest)
        except Lacks:
            continue
    if not kept and entries(value) is None and not isinstance(value, COLLECTIONS):
        raise Lacks
    return _rebuilt(value, kept)


def without(value, steps):
    """What `drop` must leave, but for the classes of the containers on the way."""
    if not each_at(value, steps):
        return value
    if (contents := _contents(value, steps[0])) is None:
        raise NoAnswer
    keys, rest = picked(value, steps)
    if rest:
        changed = {key: without(contents[key], rest) for key in keys}
        is_same = all(changed[key] is contents[key] for key in keys)
        return value if is_same else _rebuilt(value, contents | changed)
    return (
        _rebuilt(value, {key: item for key, item in contents.items() if key not in keys}) if keys else value
    )


def trimmed(option, records, steps):
    """The manual: some record must have the path."""
    if not any(each_at(record, steps) for record in records):
        raise Lacks
    return [(only if option == "fields" else without)(record, steps) for record in records]


# Conditions


class Typed(str):
    """Text in a condition."""


class Shape(tuple):
    """The manual: a shape is compared with a list as with a tuple."""


class TypedFloat(float):
    pass


def exact(value):
    """The manual: numbers compare exactly, and a registered class is what is stored for it."""
    if isinstance(value, torch.Tensor) and is_dense(value) and not value.ndim:
        return value.item()
    if isinstance(value, type) and issubclass(value, np.generic):
        return np.dtype(value)
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value[()]
    if isinstance(value, np.generic) and value.dtype.kind not in "Mm" and not value.dtype.names:
        return value.item()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = vars(value)
    if isinstance(value, Mapping):
        return {key: exact(item) for key, item in value.items()}
    if isinstance(value, list | tuple | collections.deque):
        kind = next(kind for kind in (list, tuple, collections.deque) if isinstance(value, kind))
        return kind(map(exact, value))
    return bytes(value) if isinstance(value, bytearray) else value


def read_like(literal, other):
    """The manual: a literal is read as the type that it is compared with."""
    if type(literal) is TypedFloat and isinstance(other, decimal.Decimal):
        return decimal.Decimal(repr(literal))
    if type(literal) is not Typed:
        return literal
    text = str(literal)
    try:
        if isinstance(other, datetime.date | datetime.time):
            return type(other).fromisoformat(text)
        if isinstance(other, np.datetime64) and text[:4].isdigit() and text[4:5] in ("", "-"):
            with warnings.catch_warnings(action="error"):
                return np.datetime64(text)
        if isinstance(other, uuid.UUID | pathlib.PurePath | decimal.Decimal):
            return type(other)(text)
    except (ValueError, UserWarning, decimal.InvalidOperation):
        return text
    if isinstance(other, torch.dtype | torch.device):
        return other if text == str(other).removeprefix("torch.") else text
    return text


def _as_numpy_time(value):
    if isinstance(value, datetime.date) and not getattr(value, "tzinfo", None):
        return np.datetime64(value)
    is_near = isinstance(value, datetime.timedelta) and abs(value.days) < 10**5
    return np.timedelta64(value) if is_near else value


def compare(sign, left, right):
    left, right = (side if type(side) is Shape else exact(side) for side in (left, right))
    if sign in ("in", "not in"):
        return right is not None and contains(right, left) == (sign == "in")
    if left is None or right is None:  # the manual: ordering None is false
        return sign == ("==" if left is right else "!=")
    left, right = read_like(left, right), read_like(right, left)
    if sign in ("==", "!="):
        left, right = _as_lists(left, right)
        right, left = _as_lists(right, left)
    if Shape in (type(left), type(right)):
        left, right = (tuple(side) if isinstance(side, list | Shape) else side for side in (left, right))
    if isinstance(left, TENSORS | np.void) or isinstance(right, TENSORS | np.void):
        raise NoAnswer
    if any(isinstance(side, np.datetime64 | np.timedelta64) for side in (left, right)):
        return _compare_numpy_times(sign, left, right)
    try:
        return bool(OPERATORS[sign](left, right))
    except decimal.InvalidOperation:  # as for a float's NaN
        return sign == "!="
    except (TypeError, ValueError, RuntimeError):
        raise NoAnswer from None


def _as_lists(tensor, other):
    """The manual: a tensor equals a list or a tuple of its numbers."""
    if isinstance(other, list | tuple) and is_dense(tensor) and not getattr(tensor.dtype, "names", None):
        return tensor.tolist(), _with_lists(other)
    return tensor, other


def _with_lists(value):
    return list(map(_with_lists, value)) if isinstance(value, list | tuple) else value


def _compare_numpy_times(sign, left, right):
    """The manual: the unit makes no difference, so a duration is not a number."""
    left, right = map(_as_numpy_time, (left, right))
    if type(left) is type(right):
        unit = "M8[us]" if isinstance(left, np.datetime64) else np.result_type(left, right)
        return bool(OPERATORS[sign](left.astype(unit), right.astype(unit)))
    if {type(left), type(right)} == {np.timedelta64, datetime.timedelta}:
        return OPERATORS[sign](
            *(side.days if type(side) is datetime.timedelta else 0 for side in (left, right))
        )
    if sign in ("==", "!="):
        return sign == "!="
    raise NoAnswer


def contains(container, item):
    if isinstance(container, str | bytes):
        try:
            return item is not None and item in container
        except (TypeError, ValueError):
            raise NoAnswer from None
    if isinstance(container, range):
        is_real = isinstance(item, int | float | decimal.Decimal) and compare("<", _absolute(item), math.inf)
        return is_real and int(item) == item and int(item) in container
    if is_dense(container) and not getattr(container.dtype, "names", None):
        container = list(container.reshape(-1))
    elif isinstance(container, argparse.Namespace):
        container = vars(container)
    elif not isinstance(container, COLLECTIONS | dict):
        raise NoAnswer
    return holds_for_any(lambda one: compare("==", item, one), container)


def holds_for_any(test, values):
    """True if it holds for one. Otherwise false, unless Python has no answer for one."""
    failure = None
    for value in values:
        try:
            if test(value):
                return True
        except NoAnswer as error:
            failure = error
    if failure:
        raise failure
    return False


def _flat(value):
    value = exact(value)
    if is_dense(value):
        return [exact(one) for one in value.reshape(-1)]
    if isinstance(value, range):
        return list(value) if not value[1000:] else [value[0], value[-1]]
    return [one for item in value for one in _flat(item)] if isinstance(value, COLLECTIONS) else [value]


def _greatest(value):
    """As in numpy, of any depth, and a NaN wins."""
    best = None
    for one in _flat(value):
        if compare("!=", one, one):
            return one if isinstance(one, np.generic) else math.nan
        best = one if best is None or compare(">", one, best) else best
    return best


def _absolute(value):
    if isinstance(value := exact(value), TENSORS) or scipy.sparse.issparse(value):
        raise NoAnswer
    return value.copy_abs() if isinstance(value, decimal.Decimal) else abs(value)


def _length(value):
    if isinstance(value, ev.SparseTensor) or (hasattr(value, "nnz") and value.shape):
        return value.shape[0]
    if isinstance(value, range):
        return max(0, -((value.start - value.stop) // value.step))
    return len(exact(value))


FUNCTIONS = {
    "len": _length,
    "max": _greatest,
    "abs": _absolute,
    "shape": lambda value: Shape(value.shape),
}


def apply(name, value):
    if value is None or name is None:
        return value
    try:
        return FUNCTIONS[name](value)
    except (TypeError, ValueError, AttributeError, RuntimeError, ArithmeticError):
        raise NoAnswer from None


def is_true(value):
    try:
        return bool(exact(value))
    except (ValueError, RuntimeError, TypeError):
        raise NoAnswer from None


def has_nonfinite(value):
    if isinstance(value, torch.Tensor):
        value = value.dequantize() if value.is_quantized else value if is_dense(value) else value.values()
        return not torch.isfinite(value).all().item()
    if isinstance(value, decimal.Decimal):
        return not value.is_finite()
    if inside := entries(value) or fields(value):
        return any(map(has_nonfinite, inside.values()))
    if isinstance(value, float | complex | np.ndarray | np.generic):
        numbers = np.asarray(value)
        return numbers.dtype.kind in "fcV" and not np.isfinite(numbers.astype(complex)).all()
    return isinstance(value, COLLECTIONS) and any(map(has_nonfinite, value))
