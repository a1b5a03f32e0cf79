"""Generated object graphs for the pool's law, and the tasks that work on them.

A *recipe* is a list of steps. Each makes one object, perhaps from earlier ones, so a graph has shared parts,
views and cycles. Building a recipe twice gives two equal graphs with nothing in common.
"""

import collections
import copyreg
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import itertools
import re
import sys
import threading
from multiprocessing.reduction import ForkingPickler

import ml_dtypes
import numpy as np
import pandas as pd
from hypothesis import strategies as st


@dataclasses.dataclass
class Sample:
    first: object
    second: object


class Slotted:
    __slots__ = ("item",)

    def __init__(self, item):
        self.item = item


class Colour(enum.Enum):
    RED = 1


class Failure(Exception):
    pass


class Tagged(np.ndarray):
    pass


class Locked:
    """It can be pickled only by a reducer that is registered for it."""

    def __init__(self, item, reducer=None):
        self.item, self.reducer, self.lock = item, reducer, threading.Lock()


class ByCopyreg(Locked):
    pass


class ByBoth(Locked):
    pass


Pair = collections.namedtuple("Pair", "left right")
copyreg.pickle(ByCopyreg, lambda value: (ByCopyreg, (value.item, "copyreg")))
copyreg.pickle(ByBoth, lambda value: (ByBoth, (value.item, "copyreg")))
ForkingPickler.register(ByBoth, lambda value: (ByBoth, (value.item, "multiprocessing")))

CONSTANTS = [
    *(Colour.RED, Colour, Sample, len, np.negative, dataclasses.replace, Ellipsis, NotImplemented, int),
    *(decimal.Decimal("1.10"), fractions.Fraction(1, 3), re.compile("a+"), range(3), 1 << 70, "\ud800"),
    *(datetime.datetime(2026, 1, 1, fold=1), np.float16(3), np.str_("a"), np.dtype("f4"), "a".upper),
]
CONTAINERS = {
    "list": lambda a, b: [a, b],
    "tuple": lambda a, b: (a, b),
    "dict": lambda a, b: {"a": a, 2: b},
    "ordered": lambda a, b: collections.OrderedDict(a=a, b=b),
    "default": lambda a, b: collections.defaultdict(list, a=a),
    "deque": lambda a, b: collections.deque([a, b], 5),
    "namedtuple": Pair,
    "dataclass": Sample,
    "slots": lambda a, b: Slotted(a),
    "exception": Failure,
    "partial": lambda a, b: functools.partial(max, a, key=b),
    "copyreg": lambda a, b: ByCopyreg(a),
    "multiprocessing": lambda a, b: ByBoth(a),
}
DTYPES = [
    *("?", "u1", "i2", "i8", "q", "f2", "f4", "c16", "g", ">i4", "U3", "S2", "M8[ns]", "m8[D]", "O", "T"),
    *(ml_dtypes.bfloat16, [("a", "u1"), ("b", "f8")], np.dtype("f4", metadata={"unit": "m"})),
]
TORCH_DTYPES = ["bool", "uint8", "int16", "int64", "bfloat16", "float32", "complex128", "float8_e4m3fn"]
SHAPES = [(), (0, 3), (1, 1), (5, 3), (40, 30), (2, 3, 4), (300, 240), (20, 60, 60)]
VIEWS = {
    "whole": lambda x: x[...],
    "first": lambda x: x[:1],
    "rest": lambda x: x[1:],
    "alternate": lambda x: x[::2],
    "column": lambda x: x[..., -1:],
    "swapped": lambda x: x.swapaxes(0, -1),
    "rolled": lambda x: x.swapaxes(0, x.ndim // 2),
}
ARRAY_FORMS = {
    **VIEWS,
    "reversed": lambda x: x[::-1],
    "read-only": lambda x: np.broadcast_to(x, x.shape),
    "broadcast": lambda x: np.broadcast_to(x, (2, *x.shape)),
    "subclass": lambda x: x.view(Tagged),
    "masked": lambda x: np.ma.masked_array(x, np.arange(x.size).reshape(x.shape) % 2),
}
TENSOR_FORMS = {
    **VIEWS,
    "expanded": lambda x: x.expand(2, *x.shape),
    "bytes": lambda x: x.view(sys.modules["torch"].uint8) if x.stride(-1) == 1 else x,
    "parameter": lambda x: sys.modules["torch"].nn.Parameter(x, x.is_floating_point()),
}


def recipes(*, torch):
    earlier = st.integers(0, 20)
    scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | st.binary()
    kinds = st.sampled_from([bytes, bytearray, "text", "numbers"])
    containers = st.tuples(st.just(_container), st.sampled_from(list(CONTAINERS)), earlier, earlier)
    steps = [st.tuples(st.just(_cycle), earlier, earlier), containers]
    steps.append(st.tuples(st.just(_array), st.sampled_from(DTYPES), st.sampled_from(SHAPES)))
    if torch:
        shapes = st.sampled_from(SHAPES)
        steps.append(st.tuples(st.just(_tensor), st.sampled_from(TORCH_DTYPES), shapes, st.booleans()))
        steps.append(st.tuples(st.just(_tensor_form), st.sampled_from(list(TENSOR_FORMS)), earlier))
    else:
        steps.append(st.tuples(st.just(_array_form), st.sampled_from(list(ARRAY_FORMS)), earlier))
        steps.append(st.tuples(st.just(_constant), scalars | st.sampled_from(CONSTANTS)))
        steps.append(st.tuples(st.just(_long), kinds, st.sampled_from([10, 70_000, 300_000])))
        steps.append(st.tuples(st.just(_frame), st.sampled_from([0, 3, 20_000])))
    return st.lists(st.one_of(steps), min_size=2, max_size=12)


def build(recipe):
    heap = [[]]
    for step, *arguments in recipe:
        heap.append(step(heap, *arguments))
    return heap


def _pick(heap, number, is_suitable=lambda item: True):
    suitable = [item for item in heap if is_suitable(item)]
    return suitable[-1 - number % len(suitable)] if suitable else None


def _constant(heap, value):
    return value


def _container(heap, kind, first, second):
    return CONTAINERS[kind](_pick(heap, first), _pick(heap, second))


def _cycle(heap, outer, inner):
    """Put something into an earlier list. The registered reducers cannot pickle a cycle, so they stay out."""
    if not any(isinstance(item, Locked | Failure) for item in heap):
        _pick(heap, outer, lambda item: type(item) is list).append(_pick(heap, inner))


def _long(heap, kind, size):
    if kind == "numbers":
        return set(range(size // 10))
    return "é" * size if kind == "text" else kind(b"ab" * (size // 2))


def _array(heap, dtype, shape):
    numbers = (np.arange(np.prod(shape, dtype=int)) + len(heap)) % 97
    if dtype in ("O", "T"):  # which are slow, an item at a time
        return numbers[:200].astype(dtype)
    return numbers.reshape(shape).astype(dtype)


def _array_form(heap, form, number):
    array = _pick(heap, number, lambda item: type(item) is np.ndarray and item.ndim)
    return None if array is None else ARRAY_FORMS[form](array)


def _frame(heap, rows):
    numbers = np.arange(rows)
    columns = {"x": numbers * 0.5, "text": numbers.astype(str), "kind": pd.Categorical(numbers % 3)}
    return pd.DataFrame(columns, index=pd.to_datetime(numbers, utc=True))


def _tensor(heap, dtype, shape, is_shared):
    import torch

    tensor = torch.tensor(_array(heap, "f4", shape)).to(getattr(torch, dtype), copy=True)
    return tensor.share_memory_() if is_shared else tensor


def _tensor_form(heap, form, number):
    tensor = _pick(heap, number, lambda item: is_tensor(item) and item.ndim and item.numel())
    return None if tensor is None else TENSOR_FORMS[form](tensor.detach())


def is_tensor(value):
    return type(value).__name__ in ("Tensor", "Parameter")


def describe(value, seen=None):
    """Everything that a program can tell about a graph: types, values, layouts, and which parts are one."""
    seen = {} if seen is None else seen
    if value is None or type(value) in (bool, int, float):
        return repr(value)
    if id(value) in seen:
        return "the same as", seen[id(value)][0]
    seen[id(value)] = len(seen), value
    return type(value).__qualname__, _details(value), [describe(part, seen) for part in _parts(value)]


def _parts(value):
    if isinstance(value, dict):
        return list(value.values())
    if isinstance(value, list | tuple | collections.deque):
        return list(value)
    if isinstance(value, functools.partial):
        return [*value.args, *value.keywords.values()]
    if isinstance(value, BaseException):
        return list(value.args)
    if isinstance(value, Sample):
        return [value.first, value.second]
    return [value.item] if isinstance(value, Slotted | Locked) else []


def _details(value):
    if isinstance(value, np.ndarray):
        # Before protocol 5, numpy's pickle loses the byte order, and any layout but C's and Fortran's.
        flags = [value.flags[name] for name in ("FNC", "WRITEABLE", "ALIGNED")]
        value = value if value.dtype.isnative else value.astype(value.dtype.name)
        is_opaque = value.dtype.hasobject or value.dtype == "g"  # whose bytes are pointers or padding
        values = repr(np.asarray(value).tolist()) if is_opaque else hash(np.asarray(value).tobytes())
        mask = hash(np.ma.getmask(value).tobytes())
        return repr(value.dtype), value.dtype.metadata, value.shape, flags, values, mask
    if is_tensor(value):
        values = value.detach().to(sys.modules["torch"].complex128).numpy().tobytes()
        return str(value.dtype), tuple(value.shape), value.requires_grad, _dim_order(value), hash(values)
    if isinstance(value, pd.DataFrame):
        return repr(value.dtypes), repr(value.index.dtype), int(pd.util.hash_pandas_object(value).sum())
    if isinstance(value, str | bytes | bytearray | set):
        return hash(repr(sorted(value) if isinstance(value, set) else value))
    if isinstance(value, dict):
        return list(value)
    return getattr(value, "reducer", None) if _parts(value) else re.sub(" at 0x.*", "", repr(value))


def _dim_order(tensor):
    """The order of the strides. Their sizes may differ, since a view with gaps can arrive compacted."""
    steps = [(-step, dim) for dim, step in enumerate(tensor.stride()) if tensor.shape[dim] > 1 and step]
    return [dim for _, dim in sorted(steps)] if tensor.numel() else None


def echo(*heap):
    return heap


def look(*heap):
    return describe(heap)


def overwrite(*heap):
    """Write to each array and tensor in turn, which shows those that share memory."""
    for number, item in zip(itertools.count(1), heap, strict=False):
        if isinstance(item, np.ndarray) and item.size:
            item[(-1,) * item.ndim] = np.array(number).astype(item.dtype)[()]
        elif is_tensor(item) and item.numel():
            item.detach()[(-1,) * item.ndim] = number
        elif type(item) in (list, bytearray):
            item.append(number)
    return heap


def fail(*heap):
    raise Failure(*heap)
