"""A vector, and a value in its language-neutral form."""

import re
import struct

import numpy as np

import evalue_codec as ev
from evalue_codec._format.dtypes import dtype_name
from evalue_codec._format.layout import order_of


def valid(rules, name, data, value, canonical=True, **more):
    return _vector(rules, name, data) | {"expected": neutral(value), "canonical": canonical} | more


def invalid(rules, name, data, error="invalid", *also):
    return _vector(rules, name, data) | {"error": error} | ({"also": also} if also else {})


def large(rules, name, data, crc32):
    return _vector(rules, name, data) | {"crc32": crc32}


def _vector(rules, name, data):
    data = bytes.fromhex(data) if isinstance(data, str) else data
    vector = {"name": name, "rules": rules.split(), "hex": data.hex()}
    if "Z" in rules or "P" in rules:
        return vector | {"basic": "unsupported"}
    return vector | ({"basic": "unchecked"} if re.search(r"N[2-9]|E\d", rules) else {})


def neutral(value):
    match value:
        case np.generic():
            return {"scalar": _tensor(np.asarray(value))}
        case np.ndarray() if value.dtype.kind in "TO":
            return {"strings": {"shape": list(value.shape), "items": list(map(neutral, value.flat))}}
        case np.ndarray():
            return {"tensor": _tensor(value)}
        case None | bool() | str():
            return {{bool: "bool", str: "string"}.get(type(value), "none"): value}
        case int():
            return {"int": str(value)}
        case float():
            return {"double": struct.pack("<d", value).hex()}
        case complex():
            return {"complex": struct.pack("<dd", value.real, value.imag).hex()}
        case bytes():
            return {"bytes": value.hex()}
        case tuple() | list():
            return {type(value).__name__: list(map(neutral, value))}
        case dict():
            return {"dict": [[neutral(key), neutral(item)] for key, item in value.items()]}
        case ev.Named(name, inner):
            return {"named": {"name": name, "value": neutral(inner)}}
    parts = {"indices": list(map(neutral, value.indices)), "values": neutral(value.values)}
    return {"sparse": {"layout": value.layout, "shape": list(value.shape), **parts}}


def _tensor(array):
    order = order_of(array)
    layout = {"dtype": dtype_name(array.dtype), "shape": list(array.shape), "order": order and list(order)}
    return layout | {"data": array.tobytes().hex()}
