"""Objects that must change their ways in a forked child."""

import contextlib
import os
import weakref
from typing import Any, Self


class ForkAware:
    """A base class: in a forked child, `after_fork` is called on every instance that it has inherited."""

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        self = super().__new__(cls)
        _instances[id(self)] = self
        return self

    def after_fork(self) -> None:
        pass


_instances: weakref.WeakValueDictionary[int, ForkAware] = weakref.WeakValueDictionary()


def _tell_instances() -> None:
    for instance in list(_instances.values()):
        with contextlib.suppress(AttributeError):  # another thread was still making it
            instance.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_tell_instances)
