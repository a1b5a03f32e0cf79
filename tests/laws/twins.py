"""Pairs of values that are nearly the same, of every type in docs/types.md, each with its meaning.

Two values have one *meaning* if the manual says that what sets them apart does not count for a digest.
"""

import argparse
import collections
import dataclasses
import datetime as dt
import enum
import math
import random
import struct
import types
import uuid
import warnings
from decimal import Decimal
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import attrs
import jax
import ml_dtypes
import msgspec
import numpy as np
import pydantic
import pytz
import scipy.sparse
import torch
import transformers
from hypothesis import strategies as st
from omegaconf import OmegaConf
from PIL import Image

import evalue_codec as ev

REGISTRY = ev.Registry()
ANONYMOUS = "anonymous"  # in the meaning of an object whose class is not stored
TEXT = np.dtypes.StringDType()


class Sample(NamedTuple):
    value: Any
    meaning: Any


def classes_called(name):
    """A class of each kind that has one field, `item`."""
    return [
        dataclasses.make_dataclass(f"{name}Data", ["item"], namespace={"__module__": __name__}),
        attrs.make_class(f"{name}Attrs", ["item"]),
        pydantic.create_model(f"{name}Model", item=(Any, ...)),
        msgspec.defstruct(f"{name}Struct", ["item"]),
        collections.namedtuple(f"{name}Tuple", "item"),
    ]


REGISTERED = [REGISTRY.register(kind) for name in ("Adam", "Sgd") for kind in classes_called(name)]
UNREGISTERED = classes_called("Loose")
Speed, Pace = (REGISTRY.register(enum.Enum(name, {"FAST": 1, "SLOW": 2})) for name in ("Speed", "Pace"))
Loose = enum.IntEnum("Loose", {"FAST": 1})
Text = type("Text", (str,), {})
Items = type("Items", (list,), {})


@jax.tree_util.register_pytree_node_class
class Node:
    def __init__(self, *children):
        self.children = children

    def tree_flatten(self):
        return self.children, None

    @classmethod
    def tree_unflatten(cls, _, children):
        return cls(*children)


class Array:
    def __init__(self, array):
        self._array = array

    def __array__(self, *options, **named):
        return self._array


def double(bits):
    return struct.unpack("<d", struct.pack("<Q", bits))[0]


def image(mode, data, **info):
    picture = Image.frombytes(mode, (len(data), 1), data)
    picture.info = info
    return picture


def with_versions(entries, version):
    state = collections.OrderedDict(entries)
    state._metadata = collections.OrderedDict({"": {"version": version}})
    return state


def cache(keys):
    made = transformers.DynamicCache()
    made.update(torch.full((1, 1, 1, 1), keys), torch.ones(1, 1, 1, 1), 0)
    return made


def quantized(scale, zero_point):
    with warnings.catch_warnings(action="ignore"):
        return torch.quantize_per_tensor(torch.zeros(2), scale, zero_point, torch.quint8)


def jagged(*offsets):
    return torch.nested.nested_tensor_from_jagged(torch.ones(2, 1), torch.tensor(offsets))


def coo(places, values, index="i8"):
    return ev.SparseTensor("coo", (1, 3), [np.array([[0] * len(places), places], index)], np.float32(values))


def each(*values):
    return [[value] for value in values]


NOON = dt.datetime(2024, 1, 1, 12)
ROW = np.float32([[0, 1, 2]])
CONFIG = transformers.GPT2Config()

# A family is a list of groups. The values of a group have one meaning, and no two groups share theirs.
KEYS = {
    "numbers": each(None, False, True, 0, 1, 0.0, -0.0, 1.0, 2**63, 2**63 + 1, 2.0**63, 1j, complex(-0.0, 1)),
    "text": [
        ["a", np.str_("a"), Text("a")],
        [b"a", np.bytes_(b"a")],
        *each("", b"", "a\0", "1", "None", "é"),
    ],
    "members": each(Speed.FAST, Speed.SLOW, Pace.FAST),
    "times": [
        *each(NOON, NOON.date(), NOON.time(), NOON.replace(fold=1), NOON.replace(tzinfo=dt.UTC)),
        *each(*(NOON.replace(tzinfo=dt.timezone(dt.timedelta(hours=1), *name)) for name in ([], ["None"]))),
        [NOON.replace(tzinfo=ZoneInfo("Europe/Paris")), pytz.timezone("Europe/Paris").localize(NOON)],
        *each(NOON.replace(tzinfo=ZoneInfo("Europe/Rome")), dt.timedelta(1), dt.timedelta(microseconds=1)),
    ],
    "names": each(
        *(uuid.UUID(int=1), str(uuid.UUID(int=1)), Decimal("1"), Decimal("1.0"), Decimal("-0"), Decimal("0")),
        *(Path("a"), PurePosixPath("a"), PureWindowsPath("a"), range(0), range(1, 1), range(1)),
    ),
}
FAMILIES = KEYS | {
    "not numbers": each(math.nan, -math.nan, double(0x7FF8_0000_0000_0001), math.inf, "NaN", "Infinity"),
    "empty": [[[], Items()], [(), torch.Size()], [{}, collections.OrderedDict()], *each(set(), frozenset())],
    "buffers": [
        [b"ab", bytearray(b"ab"), memoryview(b"ab")],
        [np.uint8([97, 98])],
        [[97, 98]],
        [b"ab" * 3000],
    ],
    "slices": each(slice(1), slice(1.0), slice(0, 1), collections.deque([1]), collections.deque([1], 1), [1]),
    "strings": [
        [np.array(["a", "b"], dtype) for dtype in ("U1", "U3", ">U1", TEXT, object)],
        [np.array([b"a", b"b"], dtype) for dtype in ("S1", object)],
        *each(*(np.array(items, TEXT) for items in (["a", "b\0"], ["a", "b\0c"], ["a", "b\0d"], "a", []))),
        [["a", "b"]],
    ],
    "numpy's times": each(
        *(np.datetime64(1, "s"), np.datetime64(1000, "ms"), np.timedelta64(1, "s"), np.timedelta64(1, "ns")),
        *(np.array(1, "M8[s]"), np.array([1], "M8[s]"), np.array([1], "M8[D]"), np.array(["NaT"], "M8[s]")),
    ),
    "structures": each(
        *(
            np.zeros(1, dtype)
            for dtype in ("u1,f4", np.dtype("u1,f4", align=True), "u1,U1", "u1,U2", "u1,S1")
        ),
        *(np.zeros((), "u1,f4"), np.zeros((), "u1,f4")[()], np.zeros(0, "u1,U1"), np.zeros(0, "u1,S1")),
    ),
    "dtypes": each(
        np.dtype("f4"), np.dtype(">f4"), np.float32, torch.float32, "float32", torch.device("cpu")
    ),
    "sparse": [
        [coo([1, 2], [1, 2]), torch.tensor(ROW).to_sparse()],
        [coo([1, 2], [1, 2], "i4"), scipy.sparse.coo_array(ROW), scipy.sparse.coo_matrix(ROW)],
        *each(coo([2, 1], [2, 1]), coo([0, 1, 2], [0, 1, 2]), coo([1, 2, 2], [1, 1, 1])),
        *each(scipy.sparse.csr_array(ROW), scipy.sparse.csc_array(ROW), ROW),
    ],
    "torch's own": each(
        quantized(1.0, 0), quantized(2.0, 0), quantized(1.0, 1), jagged(0, 1, 2), jagged(0, 2, 2)
    ),
    "generators": each(
        *(random.Random(0), random.Random(1), np.random.default_rng(0), np.random.PCG64(0)),
        *(np.random.RandomState(0), torch.Generator().manual_seed(0), torch.Generator().manual_seed(1)),
    ),
    "images": each(image("L", b"a"), image("L", b"b"), image("P", b"a"), image("L", b"a", dpi=(1, 1))),
    "libraries": [
        [CONFIG, CONFIG.to_dict() | {"transformers_version": CONFIG.transformers_version}],
        [OmegaConf.create({"a": "${b}", "b": 1}), {"a": "${b}", "b": 1}],
        *each(transformers.GPT2Config(n_layer=1), {"a": 1, "b": 1}, cache(0.0), cache(-0.0)),
    ],
}


def samples_of(name):
    return [Sample(value, (name, at)) for at, group in enumerate(FAMILIES[name]) for value in group]


def twins_of(samples):
    """Two of the samples. Half of the time, they have one meaning."""

    def second(first):
        alike = [one for one in samples if one.meaning == first.meaning]
        return st.tuples(st.just(first), st.sampled_from(alike) | st.sampled_from(samples))

    return st.sampled_from(samples).flatmap(second)


def families(names):
    return st.sampled_from([samples_of(name) for name in names]).flatmap(twins_of)


DTYPES = [
    np.dtype(code)
    for code in ["?", "u1", "i1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]
]
SMALL_DTYPES = [
    np.dtype(kind) for kind in (ml_dtypes.bfloat16, ml_dtypes.float8_e5m2, ml_dtypes.float8_e4m3fn)
]
WORDS = [0, 1, 0x80, 0x7F, 0xFF, 0xC0, 0xF8]  # of which zeros, infinities and NaNs are made


def as_torch(array):
    flat = torch.frombuffer(bytearray(array.tobytes() or bytes(16)), dtype=getattr(torch, array.dtype.name))
    return flat[: array.size].reshape(array.shape)


CARRIERS = [
    lambda array: array,
    lambda array: array.copy("F"),
    lambda array: np.stack([array, array], -1)[..., 0],
    lambda array: array.byteswap().view(array.dtype.newbyteorder()) if array.dtype in DTYPES else array,
    lambda array: jax.numpy.asarray(array) if array.itemsize < 8 and array.dtype in DTYPES else array,
    lambda array: torch.nn.Parameter(as_torch(array), requires_grad=array.dtype.kind == "f"),
    as_torch,
    Array,
]


@st.composite
def tensors(draw):
    """Two tensors with the same bits, or with one other byte, dtype or shape. Each is of any library."""
    dtype = draw(st.sampled_from(DTYPES + SMALL_DTYPES))
    shape = tuple(draw(st.lists(st.integers(0, 3), max_size=3) | st.sampled_from([[2, 2500], [20_000]])))
    words = draw(st.lists(st.sampled_from(WORDS) | st.integers(0, 255), min_size=1, max_size=16))
    data = np.resize(np.uint8(words), math.prod(shape) * dtype.itemsize)
    other = [data.copy(), dtype, shape]
    change = draw(st.sampled_from(["nothing", "byte", "dtype", "shape"]))
    if change == "byte" and len(data):
        other[0][-draw(st.integers(1, min(len(data), 16)))] ^= draw(st.sampled_from([1, 0x80]))
    elif change == "dtype":
        other[1] = draw(
            st.sampled_from([one for one in DTYPES + SMALL_DTYPES if one.itemsize == dtype.itemsize])
        )
    elif change == "shape":
        other[2] = draw(st.sampled_from([shape[::-1], (1, *shape)]))

    def sample(data, dtype, shape):
        array = (data & 1 if dtype.kind == "b" else data).view(dtype).reshape(shape)
        meaning = dtype.name, shape, array.tobytes()
        if not shape and draw(st.booleans()):
            return Sample(array[()], ("scalar", *meaning))
        return Sample(draw(st.sampled_from(CARRIERS))(array), meaning)

    return sample(data, dtype, shape), sample(*other)


def scalar(value):
    return Sample(value, (type(value).__name__, struct.pack("d", value) if type(value) is float else value))


def scalars(strategy):
    return strategy.flatmap(lambda one: st.tuples(st.just(one), st.just(one) | strategy)).map(
        lambda pair: tuple(map(scalar, pair))
    )


def listed(kind, name):
    return lambda parts: Sample(kind([one.value for one in parts]), (name, *(one.meaning for one in parts)))


def keyed(kind, name="dict"):
    def make(parts):
        entries = dict(zip("abcd", parts, strict=False))
        meaning = name, frozenset((key, one.meaning) for key, one in entries.items())
        return Sample(kind({key: one.value for key, one in entries.items()}), meaning)

    return make


def holding(kind):
    name = kind.__name__ if kind in REGISTERED else ANONYMOUS
    return lambda parts: Sample(kind(item=parts[0].value), (name, parts[0].meaning))


CONTAINERS = [
    [listed(list, "list"), listed(Items, "list"), listed(tuple, "tuple"), listed(collections.deque, "deque")],
    [
        *map(keyed, (dict, collections.OrderedDict, collections.UserDict, transformers.BatchEncoding)),
        keyed(lambda entries: dict(reversed(entries.items()))),
        keyed(lambda entries: collections.defaultdict(list, entries)),
        keyed(lambda entries: with_versions(entries, 1)),
        keyed(lambda entries: with_versions(entries, 2)),
        keyed(collections.Counter, "Counter"),
        keyed(lambda entries: argparse.Namespace(**entries), "Namespace"),
        keyed(lambda entries: types.SimpleNamespace(**entries), "SimpleNamespace"),
        keyed(lambda entries: ev.Named("a.Class", entries), "a.Class"),
    ],
    list(map(holding, REGISTERED)),
]
LOSE_THEIR_CLASS = [
    *map(holding, UNREGISTERED),
    listed(lambda items: Node(*items), ANONYMOUS),
    listed(lambda items: [Loose.FAST, *items], ANONYMOUS),
    listed(lambda items: {Loose.FAST: items}, ANONYMOUS),
]
AROUND_A_KEY = [
    lambda key: Sample({key.value: 1}, ("key", key.meaning)),
    lambda key: Sample({(key.value, (1,)): 1, "b": 2}, ("inside a key", key.meaning)),
    lambda key: Sample({key.value}, ("set", key.meaning)),
    lambda key: Sample(frozenset({key.value}), ("frozenset", key.meaning)),
]


@st.composite
def around(draw, inner, makers):
    """Two containers of the same twins. Half of the time, they are of one class."""
    parts = draw(st.lists(inner, min_size=1, max_size=3))
    family = draw(st.sampled_from(makers))
    first = draw(st.sampled_from(family))
    second = draw(st.just(first) | st.sampled_from(family))
    return first([pair[0] for pair in parts]), second([pair[1] for pair in parts])


json_scalars = st.one_of(
    map(scalars, (st.floats(), st.integers(-(2**70), 2**70), st.text(max_size=3), st.booleans() | st.none()))
)
keys = around(families(KEYS), [[lambda parts, make=make: make(parts[0]) for make in AROUND_A_KEY]])
leaves = st.one_of(families(FAMILIES), families(FAMILIES), tensors(), json_scalars, keys)
twins = st.recursive(leaves, lambda inner: around(inner, CONTAINERS), max_leaves=4)
anonymous_twins = around(around(twins, [LOSE_THEIR_CLASS]), CONTAINERS)
