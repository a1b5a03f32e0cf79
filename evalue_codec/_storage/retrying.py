"""Which errors of a remote file system may pass, how long to wait for that, and what to raise if not."""

import errno
import os
import time
from collections.abc import Iterable
from typing import Any

from .._helpers.interrupts import SignalHandlers, causes_of

MOST_WAITING = 60  # seconds in all, however long a server asks for
SILENCE = 25  # seconds without a byte, after which a request has timed out
_MOST_TIMEOUTS = 2
_ABOUT_A_FILE = (FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError, PermissionError)
_ABOUT_THE_PROGRAM = (ImportError, MemoryError, NotImplementedError, TypeError, ValueError)
_ERRNOS = {401: errno.EACCES, 403: errno.EACCES, 404: errno.ENOENT, 410: errno.ENOENT, 416: errno.ESTALE}


class Refusal(OSError):
    """A failure of a request that trying again would not help."""


def changed(name: str) -> OSError:
    return Refusal(errno.ESTALE, "the file has changed since it was opened", name)


class Retries:
    """The tries of one request. `name` is the URL, as errors may show it."""

    def __init__(self, name: str, delays: Iterable[float]) -> None:
        self._name = name
        self._delays = iter(delays)
        self._waited = 0.0
        self._timeouts = 0
        self._handlers = SignalHandlers()

    def wait_or_raise(self, error: Exception) -> None:
        """Wait until it is time for another try, or raise if there is to be none.

        Each file system has exception classes of its own, so one that is unknown counts as a passing fault.
        """
        if self._handlers.have_raised(error):
            raise error
        if lasting := self._lasting(error):
            raise lasting from (error.__cause__ if lasting is error else error)
        self._timeouts += any(isinstance(cause, TimeoutError) for cause in causes_of(error))
        if self._timeouts >= _MOST_TIMEOUTS:
            raise OSError(errno.ETIMEDOUT, "the server does not answer", self._name) from error
        delay = next(self._delays, None)
        if delay is None or self._waited >= MOST_WAITING:
            raise OSError(errno.EIO, _text_of(error), self._name) from error
        delay = min(max(delay, *map(_asked_delay, causes_of(error))), MOST_WAITING - self._waited)
        self._waited += delay
        time.sleep(delay)

    def _lasting(self, error: Exception) -> Exception | None:
        """The error to raise, unless it may pass. fsspec calls much "not found" that is something else."""
        if isinstance(error, Refusal):
            return error
        if status := _first_status(error):
            return None if may_pass(status) else self._for_status(status)
        if any(isinstance(cause, ConnectionError | TimeoutError) for cause in causes_of(error)):
            return None
        for kind, code in ((FileNotFoundError, errno.ENOENT), (PermissionError, errno.EACCES)):
            if isinstance(error, kind):
                return OSError(code, os.strerror(code), self._name)
        if type(error).__name__ in ("NoCredentialsError", "error_perm"):  # botocore's and ftplib's
            return PermissionError(errno.EACCES, str(error), self._name)
        return error if isinstance(error, _ABOUT_A_FILE + _ABOUT_THE_PROGRAM) else None

    def _for_status(self, status: int) -> OSError:
        code = _ERRNOS.get(status, errno.EIO)
        if code == errno.ESTALE:
            return changed(self._name)
        answer = f"the server answers {status}"
        return OSError(code, f"not found: {answer}" if code == errno.ENOENT else answer, self._name)


def may_pass(status: int) -> bool:
    return status in (408, 429) or status >= 500


def _text_of(error: Exception) -> str:
    """A client's own text for a status has the whole URL, with any signature."""
    status = _first_status(error)
    return f"the server answers {status}" if status else f"{type(error).__name__}: {error}"


def _first_status(error: BaseException) -> int | None:
    statuses = (_status_of(cause) for cause in causes_of(error))
    return next((status for status in statuses if status), None)


def _status_of(error: BaseException) -> int | None:
    """Find the HTTP status in an error from aiohttp, botocore or the Hub's client."""
    response = getattr(error, "response", None)
    found = response.get("ResponseMetadata", {}).get("HTTPStatusCode") if isinstance(response, dict) else None
    status = found or getattr(response, "status_code", None) or getattr(error, "status", None)
    return status if isinstance(status, int) and status >= 400 else None


def _headers_of(error: BaseException) -> Any:
    response = getattr(error, "response", None)
    if isinstance(response, dict):
        return response.get("ResponseMetadata", {}).get("HTTPHeaders", {})
    return getattr(response, "headers", None) or getattr(error, "headers", None) or {}


def _asked_delay(error: BaseException) -> float:
    """What `Retry-After` says, which is a number of seconds or a date."""
    text = str(_headers_of(error).get("retry-after", "")).strip()
    if text.isdecimal():
        return float(text)
    import email.utils  # slow to import, and every command loads this module

    date = email.utils.parsedate_tz(text)
    is_valid = date is not None and 1 <= date[0] <= 9999
    return email.utils.mktime_tz(date) - time.time() if date and is_valid else 0
