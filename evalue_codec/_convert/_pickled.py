"""The plain classes that a .pt file may hold, besides those that torch's safe loader knows.

numpy's own functions trust what a pickle tells them, so stand-ins take their places, and make only numbers.
"""

import argparse
import pathlib
import types
from typing import Any

import numpy as np

from .._codec.exact import exact_lowerer
from .._format.engine import Lowerable

KINDS = "biufcUS"
"""The kinds of dtype that a numpy array in a .pt file may have."""


class _Dtype:
    def __init__(self, kind: str, *flags: Any) -> None:
        self.dtype = np.dtype(kind)
        if self.dtype.kind not in KINDS:
            raise ValueError(f"numpy's {self.dtype} is not allowed")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array(Lowerable):
    """A numpy array. It is stored with a mark, so that it does not become a torch tensor."""

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, kind, is_fortran, data = state
        self._array = np.frombuffer(data, kind.dtype).reshape(shape, order="F" if is_fortran else "C")

    def _stands_for(self) -> object:
        return exact_lowerer(None).mark(self._array)


def _scalar(kind: _Dtype, data: bytes) -> Any:
    return np.frombuffer(data, kind.dtype)[0]


def _reconstruct(*arguments: Any) -> _Array:
    return _Array()


ALLOWED = [
    argparse.Namespace,
    types.SimpleNamespace,
    *(
        (pathlib.PurePosixPath, f"{module}.{name}PosixPath")
        for module in ("pathlib", "pathlib._local")
        for name in ("", "Pure")
    ),
    (_Dtype, "numpy.dtype"),
    (_Array, "numpy.ndarray"),
    *((_scalar, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")),
    *((_reconstruct, f"numpy.{core}.multiarray._reconstruct") for core in ("core", "_core")),
]
