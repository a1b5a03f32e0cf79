"""Tells whether two objects hold the same data, for checks that an object would come back whole."""

import contextlib
import pickle
from typing import Any

from .._engine import encode
from .._format.engine import Lower
from .._format.errors import EncodeError
from .._format.named import Named
from .._helpers.interrupts import suppress_except_interrupts
from .classes import is_subclass, is_torch_tensor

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
    with suppress_except_interrupts(
        pickle.PicklingError, TypeError, AttributeError, RuntimeError, ValueError
    ):
        return pickle.dumps(value)
    return type(value)


def copied(value: Any) -> Any:
    """Copy a value, for a trial that may change it in place. `deepcopy` refuses a tensor with a gradient."""
    if type(value) in ATOMS:
        return value
    if type(value) is dict:
        return {key: copied(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(copied, value))
    if type(value) is Named:
        return Named(value.name, copied(value.value))
    import copy  # which would add to every program's start

    return value.detach().clone() if is_torch_tensor(value) else copy.copy(value)
