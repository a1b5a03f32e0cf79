"""Other libraries' ways to encode a value, and the choice of each library's fastest correct way."""

import functools
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
import orjson
import pydantic
import pyfory

from .equality import is_same

PICKLE, MSGSPEC, ORJSON, PYDANTIC, FORY = "pickle", "msgspec", "orjson", "pydantic's JSON", "Fory"


class Codec(NamedTuple):
    encode: Callable[[Any], bytes]
    decode: Callable[[bytes], Any]


def fastest_ways(
    value: Any, expected: Any, kind: Any = None, classes: Sequence[type] = ()
) -> dict[str, Codec]:
    """Return the fastest codec of each peer that turns `value` into `expected`, with the same types.

    `kind` is the annotation of `expected`, for the peers that decode by type. `classes` are the user's own
    classes in it, for the peers that want them registered. A peer that has no such codec is left out.
    """
    best: dict[str, tuple[float, Codec]] = {}
    for peer, build in _ways(kind, classes):
        try:
            codec = build()
            if not is_same(codec.decode(codec.encode(value)), expected):
                continue
        except Exception:  # each library refuses a type with errors of its own
            continue
        seconds = min(_cpu_seconds(codec, value) for _ in range(3))
        if peer not in best or seconds < best[peer][0]:
            best[peer] = seconds, codec
    return {peer: codec for peer, (_, codec) in best.items()}


def _ways(kind: Any, classes: Sequence[type]) -> Iterator[tuple[str, Callable[[], Codec]]]:
    yield PICKLE, lambda: Codec(functools.partial(pickle.dumps, protocol=5), pickle.loads)
    yield ORJSON, lambda: Codec(orjson.dumps, orjson.loads)
    for annotation in [Any] if kind is None else [Any, kind]:
        yield MSGSPEC, functools.partial(_msgspec_binary, annotation)
        yield MSGSPEC, functools.partial(_msgspec_json, annotation)
    if kind is not None:
        yield PYDANTIC, functools.partial(_pydantic_json, kind)
    for across_languages in (False, True):
        yield FORY, functools.partial(_fory, classes, across_languages)


def _msgspec_binary(kind: Any) -> Codec:
    return Codec(msgspec.msgpack.Encoder(uuid_format="bytes").encode, msgspec.msgpack.Decoder(kind).decode)


def _msgspec_json(kind: Any) -> Codec:
    return Codec(msgspec.json.Encoder().encode, msgspec.json.Decoder(kind).decode)


def _pydantic_json(kind: Any) -> Codec:
    adapter = pydantic.TypeAdapter(kind)
    return Codec(
        functools.partial(adapter.serializer.to_json, warnings="error"), adapter.validator.validate_json
    )


def _fory(classes: Sequence[type], across_languages: bool) -> Codec:
    """Fory at its fastest tracks no references, and stores no schema."""
    fory = pyfory.Fory(xlang=across_languages, ref=False, compatible=False, strict=across_languages)
    for number, cls in enumerate(classes, 200):
        fory.register_type(cls, type_id=number)
    return Codec(fory.serialize, fory.deserialize)


def _cpu_seconds(codec: Codec, value: Any) -> float:
    start = time.process_time()
    codec.decode(codec.encode(value))
    return time.process_time() - start
