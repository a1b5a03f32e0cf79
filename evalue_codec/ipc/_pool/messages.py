"""What goes between a pool and its workers. Only the function, exceptions and registrations are pickled."""

import functools
import pickle
import traceback
import types
from collections.abc import Callable
from multiprocessing.reduction import ForkingPickler
from typing import Any

from ..._codec.exact import Marker
from ..._format.dtypes import Array, numpy_dtype
from ..._format.engine import Wrap
from ..._format.errors import DecodeError, cause_text
from ..._format.limits import NO_LIMITS
from ..._format.named import Named
from ..._format.paths import quoted
from ..._format.sparse import Scans
from ..._frames.decoder import RecordDecoder

mark = Marker(None, marks_numpy=False)
"""Makes a message's values arrive as the types that they are."""


class RemoteTraceback(Exception):
    """The cause of a worker's exception, which shows where that was raised."""


def decoder_for(wrap: Wrap | None = None) -> RecordDecoder:
    """A decoder that refuses a name which this process cannot rebuild."""
    decoder = RecordDecoder(limits=NO_LIMITS, wrap=wrap)
    decoder.decoding = decoder.decoding._replace(named=functools.partial(_rebuilt, decoder.decoding.named))
    return decoder


def copied(array: Array, code: int) -> Array:
    """A `wrap` for arrays that are not to hold shared memory."""
    return (array if array.flags.owndata else array.copy("K")).view(numpy_dtype(code))


def pickled(thing: Any) -> bytes:
    return bytes(ForkingPickler.dumps(thing))


def pickled_function(function: Callable[..., Any]) -> bytes:
    """A plain function is pickled as its name, so the quicker pickler gives the same."""
    is_plain = isinstance(function, types.FunctionType | type)
    return pickle.dumps(function) if is_plain else pickled(function)


def failure_message(error: BaseException) -> dict[str, Any]:
    text = "".join(traceback.format_exception(error)).encode(errors="backslashreplace").decode()
    try:
        return {"error": pickled(error), "traceback": text}
    except Exception as cause:
        stand_in = pickle.PicklingError(f"{cause_text(error)} cannot be pickled: {cause_text(cause)}")
        return {"error": pickled(stand_in), "traceback": text}


def error_in(message: dict[str, Any]) -> BaseException:
    try:
        error: BaseException = pickle.loads(message["error"])
    except Exception as cause:  # as for a class whose `__init__` takes other arguments than its `args`
        error = pickle.UnpicklingError(f"the task's exception cannot be unpickled: {cause_text(cause)}")
    error.__cause__ = RemoteTraceback(f'\n"""\n{message["traceback"]}"""')
    return error


def _rebuilt(read: Callable[[str, Any, Scans], Any], name: str, value: Any, scans: Scans) -> Any:
    found = read(name, value, scans)
    if isinstance(found, Named):
        raise DecodeError(f"{quoted(name)} cannot be rebuilt in this process; register its class here too")
    return found
