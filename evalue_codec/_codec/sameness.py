"""Tells whether two objects hold the same data, for checks that an object would come back whole."""

import contextlib
import pickle
from typing import Any

from .._engine import encode
from .._format.engine import Lower
from .._format.errors import EncodeError
from .classes import is_subclass

ATOMS = frozenset({type(None), bool, int, float, str, bytes})


def is_same(first: object, second: object, lower: Lower) -> bool:
    """Whether two objects hold the same data. Those that hold none, such as two locks, are the same."""
    if first is second:
        return True
    if type(first) is not type(second):
        return False
    if type(first) in ATOMS and first == second:
        return True
    return _data_of(first, lower) == _data_of(second, lower)


def _data_of(value: Any, lower: Lower) -> object:
    """Return something that is equal for equal data. Pickles are only compared here, and never loaded."""
    with contextlib.suppress(EncodeError):
        is_module = is_subclass(type(value), "torch.nn", "Module")
        return encode(value.state_dict() if is_module else value, lower)
    if isinstance(value, dict | list | tuple):
        return [_data_of(item, lower) for item in (value.items() if isinstance(value, dict) else value)]
    # The last two are what multiprocessing's locks and ctypes' pointers raise.
    with contextlib.suppress(pickle.PicklingError, TypeError, AttributeError, RuntimeError, ValueError):
        return pickle.dumps(value)
    return type(value)
