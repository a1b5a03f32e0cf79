"""Samples of every type in the first table of docs/types.md. Large libraries are imported on first use."""

import argparse
import collections
import dataclasses
import datetime as dt
import decimal
import functools
import importlib
import pathlib
import random
import types
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from . import workloads
from .workloads import Make, moment, request, request_as

_WORDS = "the a tabby cat sits in café near window and looks at camera 今日 привет model token".split()  # noqa: SIM905


@dataclasses.dataclass(frozen=True)
class Sample:
    name: str
    documented: str  # the words for this type in the table
    make: Make
    kind: Any = None  # the annotation for `type=`, if it says more than the value's class
    count: int = 1000  # values in a large input
    framework: str = "numpy"
    is_registered: bool = False

    def annotation_of(self, value: Any) -> Any:
        return self.kind or (jax.Array if self.framework == "jax" else type(value))


class _Library:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(importlib.import_module(self._name), attribute)


torch, jax, sparse, transformers = map(_Library, ("torch", "jax", "scipy.sparse", "transformers"))
image, omegaconf, ml_dtypes = map(_Library, ("PIL.Image", "omegaconf", "ml_dtypes"))


@attrs.define
class RequestAttrs:
    id: int
    model: str
    latency_ms: float
    tokens: int
    cached: bool


class Label(str):
    pass


class HasArray:
    def __init__(self, array: np.ndarray) -> None:
        self._array = array

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return self._array


class HasDLPack:
    def __init__(self, array: np.ndarray) -> None:
        self._array = array

    def __dlpack__(self, **options: Any) -> Any:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._array.__dlpack_device__()


class Pair:
    """A node of a jax pytree."""

    def __init__(self, *children: Any) -> None:
        self.children = children


@functools.cache
def _register_pair() -> None:
    jax.tree_util.register_pytree_node(
        Pair, lambda pair: (pair.children, None), lambda _, items: Pair(*items)
    )


def _pair(number: int, draw: random.Random) -> Pair:
    _register_pair()
    return Pair(_floats(draw), number)


def _words(draw: random.Random, count: int = 6) -> list[str]:
    return draw.choices(_WORDS, k=count)


def _ints(draw: random.Random, count: int = 8) -> list[int]:
    return [draw.randrange(50_000) for _ in range(count)]


def _floats(draw: random.Random, *shape: int) -> np.ndarray:
    return np.random.default_rng(draw.getrandbits(32)).standard_normal(shape or 32, "f4")


def _mostly_zeros(draw: random.Random) -> np.ndarray:
    return (values := _floats(draw, 8, 16)) * (values > 1.2)


def _tensor(draw: random.Random, *shape: int) -> Any:
    return torch.tensor(_floats(draw, *shape))


def _cache(draw: random.Random) -> Any:
    cache = transformers.DynamicCache()
    for layer in range(2):
        cache.update(_tensor(draw, 1, 2, 4, 8), _tensor(draw, 1, 2, 4, 8), layer)
    return cache


def _state_dict(normalization: str) -> Any:
    return torch.nn.Sequential(torch.nn.Linear(4, 4), getattr(torch.nn, normalization)(4)).state_dict()


def _sample(name: str, make: Callable[[random.Random], Any], documented: str = "", **options: Any) -> Sample:
    return Sample(name, documented or f"`{name}`", lambda _, draw: make(draw), **options)


_torch_sample = functools.partial(_sample, framework="torch")
_TENSOR, _TEXT = "a numpy, torch or jax tensor", "a numpy array of text or of bytes"
_SPARSE, _GENERATOR = "a torch or scipy sparse tensor", "a random generator of Python, numpy or torch"
_DTYPE, _SPECIAL = "a numpy or torch dtype", "a quantized or jagged tensor"
_NUMPY_TIME = "a datetime64, timedelta64"

_BUILT_IN = [
    _sample("None", lambda draw: None),
    _sample("bool", lambda draw: draw.random() < 0.5),
    _sample("int", lambda draw: draw.randrange(10**6)),
    _sample("large int", lambda draw: draw.getrandbits(128), "`int` of any size"),
    _sample("float", lambda draw: draw.random()),
    _sample("complex", lambda draw: complex(draw.random(), draw.random())),
    _sample("str", lambda draw: " ".join(_words(draw))),
    _sample("bytes", lambda draw: draw.randbytes(48)),
    _sample("list", _ints, kind=list[int]),
    _sample(
        "tuple", lambda draw: (*_words(draw, 1), *_ints(draw, 1), draw.random()), kind=tuple[str, int, float]
    ),
    Sample("dict", "`dict`", request, dict[str, Any]),
    _sample(
        "dict with int keys", lambda draw: dict.fromkeys(_ints(draw), 0.5), "`dict`", kind=dict[int, float]
    ),
]
_TENSORS = [
    _sample("numpy array", _floats, _TENSOR),
    _sample("transposed array", lambda draw: _floats(draw, 4, 8).T, _TENSOR),
    _sample("strided array", lambda draw: _floats(draw, 64)[::2], _TENSOR),
    _sample("bfloat16 array", lambda draw: _floats(draw).astype(ml_dtypes.bfloat16), _TENSOR),
    _torch_sample("torch tensor", _tensor, _TENSOR, count=300),
    _sample("jax array", lambda draw: jax.device_put(_floats(draw)), _TENSOR, count=100, framework="jax"),
    _sample("__array__", lambda draw: HasArray(_floats(draw))),
    _sample("__dlpack__", lambda draw: HasDLPack(_floats(draw))),
    _sample("numpy scalar", lambda draw: np.float32(draw.random()), "a numpy scalar"),
    _sample("datetime64 array", lambda draw: np.array(_ints(draw), "M8[s]"), _NUMPY_TIME, count=300),
    _sample("timedelta64 scalar", lambda draw: np.timedelta64(*_ints(draw, 1), "ms"), _NUMPY_TIME, count=300),
    _sample(
        "structured array",
        lambda draw: np.array([(id, draw.random()) for id in _ints(draw)], [("id", "i8"), ("score", "f4")]),
        "structured array",
        count=100,
    ),
    _sample("array of U", lambda draw: np.array(_words(draw)), f"{_TEXT}: `U`", count=300),
    _sample("array of S", lambda draw: np.array(_ints(draw), "S6"), "`S`", count=300),
    _sample("array of StringDType", lambda draw: np.array(_words(draw), "T"), "`StringDType`", count=300),
    _sample("array of object", lambda draw: np.array(_words(draw), object), "`object`", count=300),
    _torch_sample(
        "torch sparse", lambda draw: torch.tensor(_mostly_zeros(draw)).to_sparse(), _SPARSE, count=30
    ),
    _sample("scipy sparse", lambda draw: sparse.csr_array(_mostly_zeros(draw)), _SPARSE, count=30),
]
_EVERYDAY = [
    _sample("set", lambda draw: set(_words(draw)), kind=set[str]),
    _sample("frozenset", lambda draw: frozenset(_ints(draw)), kind=frozenset[int]),
    _sample("deque", lambda draw: collections.deque(_ints(draw), 16), kind=collections.deque[int]),
    _sample("Counter", lambda draw: collections.Counter(_words(draw))),
    _sample("range", lambda draw: range(*sorted(_ints(draw, 2)))),
    _sample("slice", lambda draw: slice(*sorted(_ints(draw, 2)))),
    Sample("Namespace", "`argparse.Namespace`", request_as(argparse.Namespace)),
    Sample("SimpleNamespace", "`SimpleNamespace`", request_as(types.SimpleNamespace)),
    Sample("datetime", "`datetime`", moment),
    Sample(
        "zoned datetime",
        "`datetime`",
        lambda n, draw: moment(n, draw).astimezone(draw.choice(workloads.ZONES)),
    ),
    Sample("date", "`date`", lambda n, draw: moment(n * 10**5, draw).date()),
    Sample("time", "`time`", lambda n, draw: moment(n * 300, draw).time()),
    _sample("timedelta", lambda draw: dt.timedelta(seconds=draw.expovariate(0.1))),
    _sample("UUID", workloads.new_uuid),
    _sample("Decimal", lambda draw: decimal.Decimal(draw.randrange(10**6)).scaleb(-2)),
    _sample("path", lambda draw: pathlib.Path("/data", *_words(draw, 2), "part.bin"), "a path"),
]
_OF_LIBRARIES = [
    _sample("numpy dtype", lambda draw: np.dtype(draw.choice(["f4", "i8", "u1"])), _DTYPE, kind=np.dtype),
    _torch_sample("torch dtype", lambda draw: draw.choice([torch.float16, torch.int64]), _DTYPE),
    _sample("np.float32", lambda draw: draw.choice([np.float32, np.int64])),
    _torch_sample("torch.device", lambda draw: torch.device("cuda", draw.randrange(8))),
    _torch_sample(
        "quantized tensor",
        lambda draw: torch.quantize_per_tensor(_tensor(draw), 0.05, 64, torch.quint8),
        _SPECIAL,
        count=50,
    ),
    _torch_sample(
        "jagged tensor",
        lambda draw: torch.nested.nested_tensor_from_jagged(_tensor(draw, 8, 4), torch.tensor([0, 3, 8])),
        _SPECIAL,
        count=10,
    ),
    _sample("Python generator", lambda draw: random.Random(draw.random()), _GENERATOR, count=10),
    _sample("numpy generator", lambda draw: np.random.default_rng(_ints(draw)), _GENERATOR, count=50),
    _torch_sample(
        "torch generator", lambda draw: torch.Generator().manual_seed(*_ints(draw, 1)), _GENERATOR, count=10
    ),
    _sample(
        "PIL image",
        lambda draw: image.frombytes("RGB", (16, 16), draw.randbytes(768)),
        "a PIL image",
        count=50,
    ),
    _torch_sample("state_dict", lambda draw: _state_dict("LayerNorm"), count=30),
    _torch_sample(
        "state_dict with versions", lambda draw: _state_dict("BatchNorm1d"), "`state_dict`", count=30
    ),
    _sample("BatchEncoding", lambda draw: transformers.BatchEncoding({"input_ids": _ints(draw)}), count=300),
    _torch_sample(
        "ModelOutput", lambda draw: transformers.modeling_outputs.BaseModelOutput(_tensor(draw)), count=100
    ),
    _sample(
        "transformers config",
        lambda draw: transformers.BertConfig(vocab_size=draw.randrange(1, 50_000)),
        "a config of transformers",
        count=5,
    ),
    Sample(
        "OmegaConf",
        "a config of OmegaConf",
        lambda n, draw: omegaconf.OmegaConf.create(request(n, draw)),
        count=30,
    ),
    Sample("jax pytree node", "a registered jax pytree node", _pair, count=300),
    _torch_sample("DynamicCache", _cache, count=20),
    _torch_sample(
        "EncoderDecoderCache",
        lambda draw: transformers.EncoderDecoderCache(_cache(draw), _cache(draw)),
        count=10,
    ),
]
_CLASSES = [
    Sample("Mapping", "any other `Mapping`", lambda n, draw: collections.UserDict(request(n, draw))),
    Sample("dataclass", "a dataclass", request_as(workloads.Request)),
    Sample("registered dataclass", "a dataclass", request_as(workloads.Request), is_registered=True),
    Sample("attrs class", "an attrs class", request_as(RequestAttrs)),
    Sample("pydantic model", "a pydantic model", request_as(workloads.RequestModel)),
    Sample("Struct", "a msgspec Struct", request_as(workloads.RequestStruct)),
    _sample("Enum", lambda draw: draw.choice(list(workloads.Outcome))),
    Sample("namedtuple", "a namedtuple", request_as(workloads.RequestTuple)),
    _torch_sample("torch.Size", lambda draw: torch.Size(_ints(draw, 3))),
    _sample("subclass of str", lambda draw: Label(*_words(draw, 1)), "a subclass of a type above"),
    Sample("OrderedDict", "a subclass of a type above", request_as(collections.OrderedDict)),
    _sample("bytearray", lambda draw: bytearray(draw.randbytes(48))),
]

SAMPLES = [*_BUILT_IN, *_TENSORS, *_EVERYDAY, *_OF_LIBRARIES, *_CLASSES]
