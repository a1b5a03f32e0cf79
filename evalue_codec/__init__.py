"""A safe, fast binary format for the values that go into and come out of models."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import datasets as datasets
    from . import distributed as distributed
    from . import executorch as executorch
    from . import ipc as ipc
    from . import ops as ops
    from . import reference as reference
    from ._codec.registry import Registry, register
    from ._codec.sparse_tensor import SparseTensor
    from ._compare.differences import Difference
    from ._debug.capture import capture
    from ._debug.layer_report import LayerError, LayerReport
    from ._debug.layers import compare_layers
    from ._debug.replay import replay
    from ._describing.description import Description, describe
    from ._engine import ENGINE
    from ._files.load import load
    from ._files.reader import Reader
    from ._files.save_async import save_async
    from ._files.writer import Writer, save
    from ._format.errors import (
        ChecksumError,
        DecodeError,
        EncodeError,
        Error,
        LimitError,
        PathError,
        TruncatedError,
        UnfinishedWarning,
        UnsupportedError,
        ValidationError,
    )
    from ._format.limits import Limits
    from ._format.named import Named
    from ._format.tags import Tag
    from ._frames.codec import dumps, loads
    from ._jobs.convert import convert
    from ._jobs.damage import DamageError
    from ._jobs.diff import assert_close, diff
    from ._jobs.digest import digest
    from ._jobs.finishing import InPlaceReport
    from ._jobs.recover import recover
    from ._jobs.salvaging import RecoveryReport
    from ._jobs.sql.function import sql
    from ._jobs.verify import VerifyReport, verify
    from ._lazy.references import TensorRef
    from ._values.builder import TensorBuilder
    from ._values.evalue import EValue
    from ._values.tensor import tensor
    from ._weights.load_into import load_into

__version__ = "2.0.0"

__all__ = [
    "ENGINE",
    "ChecksumError",
    "DamageError",
    "DecodeError",
    "Description",
    "Difference",
    "EValue",
    "EncodeError",
    "Error",
    "InPlaceReport",
    "LayerError",
    "LayerReport",
    "LimitError",
    "Limits",
    "Named",
    "PathError",
    "Reader",
    "RecoveryReport",
    "Registry",
    "SparseTensor",
    "Tag",
    "TensorBuilder",
    "TensorRef",
    "TruncatedError",
    "UnfinishedWarning",
    "UnsupportedError",
    "ValidationError",
    "VerifyReport",
    "Writer",
    "assert_close",
    "capture",
    "compare_layers",
    "convert",
    "describe",
    "diff",
    "digest",
    "dumps",
    "load",
    "load_into",
    "loads",
    "recover",
    "register",
    "replay",
    "save",
    "save_async",
    "sql",
    "tensor",
    "verify",
]

# Every name loads on first use. That keeps the import light, and lets the command take over Ctrl-C at once.
_SUBMODULES = ("datasets", "distributed", "executorch", "ipc", "ops", "reference")
_HOMES = {
    "dumps": "_frames.codec",
    "loads": "_frames.codec",
    "ENGINE": "_engine",
    "Registry": "_codec.registry",
    "register": "_codec.registry",
    "SparseTensor": "_codec.sparse_tensor",
    "ChecksumError": "_format.errors",
    "DecodeError": "_format.errors",
    "EncodeError": "_format.errors",
    "Error": "_format.errors",
    "LimitError": "_format.errors",
    "PathError": "_format.errors",
    "TruncatedError": "_format.errors",
    "UnfinishedWarning": "_format.errors",
    "UnsupportedError": "_format.errors",
    "ValidationError": "_format.errors",
    "Limits": "_format.limits",
    "Named": "_format.named",
    "Tag": "_format.tags",
    "Reader": "_files.reader",
    "load": "_files.load",
    "load_into": "_weights.load_into",
    "Writer": "_files.writer",
    "save": "_files.writer",
    "save_async": "_files.save_async",
    "TensorRef": "_lazy.references",
    "capture": "_debug.capture",
    "replay": "_debug.replay",
    "compare_layers": "_debug.layers",
    "LayerError": "_debug.layer_report",
    "LayerReport": "_debug.layer_report",
    "assert_close": "_jobs.diff",
    "diff": "_jobs.diff",
    "convert": "_jobs.convert",
    "DamageError": "_jobs.damage",
    "verify": "_jobs.verify",
    "VerifyReport": "_jobs.verify",
    "recover": "_jobs.recover",
    "RecoveryReport": "_jobs.salvaging",
    "InPlaceReport": "_jobs.finishing",
    "sql": "_jobs.sql.function",
    "digest": "_jobs.digest",
    "Difference": "_compare.differences",
    "describe": "_describing.description",
    "Description": "_describing.description",
    "EValue": "_values.evalue",
    "tensor": "_values.tensor",
    "TensorBuilder": "_values.builder",
}

if not TYPE_CHECKING:  # a type checker would take any misspelt name for one of these

    def __getattr__(name: str) -> Any:
        if name in _SUBMODULES:
            return importlib.import_module(f".{name}", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, *_SUBMODULES]
