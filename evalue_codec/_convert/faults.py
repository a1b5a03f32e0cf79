"""The errors that every format's reader shares."""

import contextlib
from collections.abc import Iterator

from .._format.errors import FormatError, UserError
from .._helpers.spelling import option


def give_lossy() -> str:
    """Start the advice for a file that cannot be read without a loss."""
    return f"give {option('lossy', True, of='load, Reader and convert')}"


@contextlib.contextmanager
def parsing(name: str) -> Iterator[None]:
    """Turn what a library raises for a bad file of this format into a `FormatError`."""
    try:
        yield
    except (ImportError, MemoryError, OSError, UserError):
        raise
    except Exception as error:  # each library has exceptions of its own
        raise FormatError(f"not a valid {name} file: {error}") from error
