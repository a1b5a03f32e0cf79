"""A task's result or exception, on its way from a worker to the pool."""

import pickle
import traceback
from typing import Any, TypeAlias

from ..._format.errors import cause_text
from . import pickling
from .copies import Copier

Reply: TypeAlias = tuple[pickling.Pickled, str | None]
"""A pickled result and None, or a pickled exception and the text of its traceback."""

Outcome: TypeAlias = tuple[Any, BaseException | None]
"""What a task's Future gets: a result and None, or None and an exception."""


class RemoteTraceback(Exception):
    """The cause of a task's exception, which shows where that was raised."""


def failure_reply(error: BaseException) -> Reply:
    """Pickle an exception. If that fails, the reason takes its place, as in the standard pool."""
    pickler = pickling.Pickler()
    text = _traceback_text(error)
    error.with_traceback(None)  # its frames hold the task's arguments, and so their shared memory
    try:
        return pickler.dumps(error), text
    except Exception as reason:
        text += f"\nThat exception could not be pickled:\n\n{_traceback_text(reason, chain=False)}"
        try:
            return pickler.dumps(reason), text
        except Exception:
            return pickler.dumps(pickle.PicklingError(cause_text(reason))), text


def outcome_of(reply: Reply, copier: Copier | None = None) -> Outcome:
    """Unpickle a worker's reply. A failure to do so is the task's error."""
    pickled, text = reply
    try:
        value = pickling.loads(pickled, copier)
        return (value, None) if text is None else (None, _caused_by(value, text))
    except BaseException as reason:
        if text is None:
            return None, without_frames(reason)
        # As for a class whose `__init__` takes other arguments than its `args`.
        error = pickle.UnpicklingError(f"the task's exception cannot be unpickled: {cause_text(reason)}")
        return None, _caused_by(error, text)


def without_frames(error: BaseException) -> BaseException:
    """Replace an exception's traceback with its text, since the frames would keep the whole pool alive."""
    text = _traceback_text(error)
    object.__setattr__(error, "__context__", None)
    return _caused_by(error.with_traceback(None), text)


def _caused_by(error: BaseException, text: str) -> BaseException:
    object.__setattr__(error, "__cause__", RemoteTraceback(f'\n"""\n{text}"""'))  # it may be frozen
    return error


def _traceback_text(error: BaseException, *, chain: bool = True) -> str:
    text = "".join(traceback.format_exception(error, chain=chain))
    return text.encode(errors="backslashreplace").decode()
