"""Round trips in memory: plain values, and small tensors."""

import ctypes
import functools
import io
import pickle
import random
import struct
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import ormsgpack
import safetensors.numpy
import safetensors.torch
import torch

import evalue_codec as ev

from .measuring import OURS, Bound, Comparison, Effort, Timer, growth, interleave, repeated

Codecs = dict[str, tuple[Callable[[Any], bytes], Callable[[bytes], Any]]]

REQUEST = {
    "model": "all-MiniLM-L6-v2",
    "prompt": "A tabby cat looks at the camera.",
    "max_tokens": 256,
    "temperature": 0.7,
    "stream": False,
    "stop": ["\n\n", "END"],
    "user": None,
}
ACCENTED = REQUEST | {"prompt": "A tabby cat sits in the café.", "tags": ["cat", "indoor", "photo", "pet"]}
_SENTENCES = (
    "Привет, как дела сегодня? ",
    "今日は天気がいいですね。",
    "Où est la gare ? ",
    "Well done 😀 on that. ",
)
CHAT = [{"role": "user", "content": sentence * 30} for sentence in _SENTENCES * 5]


def records(count: int) -> list[dict[str, Any]]:
    draw = random.Random(0)
    return [
        {
            "id": draw.randrange(10**6),
            "name": f"sample-{number}",
            "score": draw.random(),
            "valid": number % 3 == 0,
            "tags": draw.sample(["train", "english", "short", "clean"], 2),
            "box": [draw.randrange(1000) for _ in range(4)],
        }
        for number in range(count)
    ]


def tokens(count: int) -> dict[str, Any]:
    draw = random.Random(0)
    return {
        "ids": [draw.randrange(50_257) for _ in range(count)],
        "logprobs": [-draw.random() for _ in range(count)],
    }


def batch() -> dict[str, Any]:
    return {name: np.arange(128)[None] for name in ("input_ids", "token_type_ids", "attention_mask")}


def vectors(count: int) -> dict[str, Any]:
    return {f"v{number}": np.full(64, number, np.float32) for number in range(count)}


def as_torch(arrays: dict[str, Any]) -> dict[str, Any]:
    return {name: torch.tensor(array) for name, array in arrays.items()}


# The peers' array hooks: a packed header, and on decoding a read-only view with no copy and no checks.
_DTYPES = [np.dtype(np.int64), np.dtype(np.float32)]
_CODES = {dtype: code for code, dtype in enumerate(_DTYPES)}
_SHAPES = [struct.Struct(f"<{rank}q") for rank in range(4)]


def _array_packer(extension: Any) -> Callable[[Any], Any]:
    return lambda a: extension(_CODES[a.dtype] << 2 | a.ndim, _SHAPES[a.ndim].pack(*a.shape) + a.tobytes())


def _unpack_array(code: int, data: Any) -> Any:
    shape = _SHAPES[code & 3]
    return np.ndarray(shape.unpack_from(data), _DTYPES[code >> 2], data, shape.size)


def _torch_save(value: Any) -> bytes:
    torch.save(value, file := io.BytesIO())
    return file.getvalue()


PLAIN: Codecs = {
    OURS: (ev.dumps, ev.loads),
    "msgspec": (msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder().decode),
    "ormsgpack": (ormsgpack.packb, ormsgpack.unpackb),
    "pickle 5": (functools.partial(pickle.dumps, protocol=5), pickle.loads),
}
NUMPY: Codecs = PLAIN | {
    "msgspec": (
        msgspec.msgpack.Encoder(enc_hook=_array_packer(msgspec.msgpack.Ext)).encode,
        msgspec.msgpack.Decoder(ext_hook=_unpack_array).decode,
    ),
    "ormsgpack": (
        functools.partial(ormsgpack.packb, default=_array_packer(ormsgpack.Ext)),
        functools.partial(ormsgpack.unpackb, ext_hook=_unpack_array),
    ),
    "safetensors": (safetensors.numpy.save, safetensors.numpy.load),
}
TORCH: Codecs = {
    OURS: (ev.dumps, functools.partial(ev.loads, framework="torch")),
    "safetensors": (safetensors.torch.save, safetensors.torch.load),
    "torch.save": (_torch_save, lambda data: torch.load(io.BytesIO(data))),
}


def run(effort: Effort, folder: Path) -> Iterator[Comparison | Bound]:
    thousand = effort.sized(1000)
    yield _compare("a small request dict", REQUEST, PLAIN, 1.1, effort)
    yield _compare("a small request with strings and an accent", ACCENTED, PLAIN, 1.05, effort)
    yield _compare_checksummed(REQUEST, effort)
    yield _compare("a chat of long non-ASCII messages", CHAT, PLAIN, None, effort)
    yield _compare("1,000 records of mixed fields", records(thousand), PLAIN, 1.1, effort)
    yield _compare("4,096 token ids with 4,096 floats", tokens(effort.sized(4096)), PLAIN, 1.1, effort)
    yield _compare("three int64[1,128], numpy", batch(), NUMPY, 5, effort)
    yield _compare("1,000 float32[64], numpy", vectors(thousand), NUMPY, 5, effort)
    yield _compare_trimmed("1,000 float32[64], numpy, heap trimmed", vectors(thousand), effort)
    yield _compare("three int64[1,128], torch", as_torch(batch()), TORCH, 3, effort)
    yield _compare("1,000 float32[64], torch", as_torch(vectors(thousand)), TORCH, 3, effort)
    yield from _compare_options(effort)
    for work, make, codecs in (
        ("records", records, PLAIN),
        ("tokens", lambda count: tokens(4 * count), PLAIN),
        ("numpy tensors", vectors, NUMPY),
        ("torch tensors", lambda count: as_torch(vectors(count)), TORCH),
    ):
        small, large = (
            _round_trip(make(count), *codecs[OURS], effort) for count in (thousand, 10 * thousand)
        )
        yield growth(f"round trip of {work}", small, large, effort.rounds)


def _compare(work: str, value: Any, codecs: Codecs, target: float | None, effort: Effort) -> Comparison:
    timers = {name: _round_trip(value, *codec, effort) for name, codec in codecs.items()}
    sizes = {name: len(encode(value)) for name, (encode, _) in codecs.items()}
    return Comparison(f"round trip: {work}", interleave(timers, 3 * effort.rounds), target, sizes=sizes)


def _compare_checksummed(value: Any, effort: Effort) -> Comparison:
    statements = {
        OURS: "ev.loads(ev.dumps(value, checksum=True))",
        "pickle 5": "pickle.loads(pickle.dumps(value, 5))",
    }
    names = {"ev": ev, "pickle": pickle, "value": value}
    timers = {name: repeated(statement, effort.seconds, **names) for name, statement in statements.items()}
    return Comparison(
        "round trip: a small request, with a checksum", interleave(timers, 3 * effort.rounds), 1.7
    )


def _compare_trimmed(work: str, value: Any, effort: Effort) -> Comparison:
    """Before each call, untimed, free memory goes back to the system, as glibc may do by itself."""
    trim, calls = ctypes.CDLL(None).malloc_trim, effort.sized(20)

    def timer(encode: Any, decode: Any) -> float:
        elapsed = 0.0
        for _ in range(calls):
            trim(0)
            start = time.perf_counter()
            decode(encode(value))
            elapsed += time.perf_counter() - start
        return elapsed / calls

    timers = {name: functools.partial(timer, *codec) for name, codec in NUMPY.items()}
    return Comparison(f"round trip: {work}", interleave(timers, effort.rounds), 5)


def _compare_options(effort: Effort) -> Iterator[Comparison]:
    names = {
        "loads": ev.loads,
        "data": ev.dumps(REQUEST),
        "limits": ev.Limits(max_depth=8),
        "registry": ev.Registry(),
    }
    for option in ("limits=limits", "framework='torch'", "registry=registry"):
        calls = {OURS: f"loads(data, {option})", "no options": "loads(data)"}
        timers = {name: repeated(call, effort.seconds, **names) for name, call in calls.items()}
        work = f"load a small request with {option.partition('=')[0]}="
        yield Comparison(work, interleave(timers, 3 * effort.rounds), 0.9)


def _round_trip(value: Any, encode: Any, decode: Any, effort: Effort) -> Timer:
    assert ev.diff(decode(encode(value)), value) == []
    return repeated("decode(encode(value))", effort.seconds, encode=encode, decode=decode, value=value)
