"""Pickles made with release 1 name the private modules that its classes were in. These still lead to them."""

import importlib
import sys

_MOVED = {
    "_adapters.registry": "_codec.registry",
    "_model.engine": "_format.engine",
    "_model.errors": "_format.errors",
    "_model.limits": "_format.limits",
    "_model.named": "_format.named",
    "_model.tags": "_format.tags",
    "_sparse.parts": "_format.sparse",
    "_sparse.tensor": "_codec.sparse_tensor",
}


def install(package: str) -> None:
    for old, new in _MOVED.items():
        sys.modules[f"{package}.{old}"] = importlib.import_module(f"{package}.{new}")
