"""Objects that must change their ways in a forked child."""

import contextlib
import os
import weakref
from collections.abc import Callable
from typing import Any, Self


class ForkAware:
    """A base class: in a forked child, `after_fork` is called on every instance that it has inherited."""

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        self = super().__new__(cls)
        _instances[weakref.ref(self, _instances.pop)] = None
        return self

    def after_fork(self) -> None:
        pass


class ForkWatch(ForkAware):
    """Calls a method in a forked child, for a public class, whose users should not see an `after_fork`."""

    def __init__(self, method: Callable[[], None]) -> None:
        self._method = weakref.WeakMethod(method)

    def after_fork(self) -> None:
        if method := self._method():
            method()


_instances: dict[weakref.ref[ForkAware], None] = {}
"""An ordered set. Unlike weakref's containers, it runs no Python code when an instance is dropped."""


def _tell_instances() -> None:
    for reference in list(_instances):
        if (instance := reference()) is not None:
            with contextlib.suppress(AttributeError):  # another thread was still making it
                instance.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_tell_instances)
