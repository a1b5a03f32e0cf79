"""The digest of a value, or of a file's records: `ev.digest` and `evalue hash`."""

import contextlib
from typing import Any

from .._codec.distinct import DistinctValues, ShortcutRefusal
from .._codec.registry import Registry
from .._compare.digest import digest_of_loaded, digest_of_records
from .._files.reader import Reader
from .._files.reader_access import stored_records
from .._helpers.public import public
from .._lazy.in_pieces import as_loaded_lazily
from .._values.plain import is_plain


@public
def digest(value: Any, *, registry: Registry | None = None) -> str:
    """Compute the SHA-256 of a value's content, as 64 hex digits. `evalue hash` gives the same for its file.

    Types, dtypes, shapes and every bit of a number count. Layout, ties, the framework, compression and the
    order of a dict's keys do not. Tensors are read a piece at a time, also those of `Reader.lazy`.

    Args:
        value: Anything that can be stored, or a `Reader`. That gives one digest of its records in their
            order, after its `where`, `fields` and `drop`. They count as they are stored, so its `type`,
            `framework` and `registry` change nothing.
        registry: As for `save`.

    Raises:
        EncodeError: The value cannot be stored, or it has an object whose class would not be, such as an
            unregistered dataclass or a member of an unregistered Enum. Or it has an OmegaConf interpolation
            that may refer to something outside its config.

    >>> ev.digest({"w": np.eye(2), "step": 7}) == ev.digest({"step": 7, "w": np.eye(2).T})
    True
    >>> ev.digest(1) == ev.digest(1.0)
    False
    >>> ev.save({"step": 7, "time": 12.5}, "run.ev")
    >>> ev.digest(ev.Reader("run.ev", drop="time")) == ev.digest({"step": 7})
    True
    """
    if isinstance(value, Reader):
        return digest_of_records(map(digest_of_loaded, stored_records(value).each(None))).hex()
    if is_plain(value):
        return digest_of_loaded(value).hex()
    with contextlib.suppress(ShortcutRefusal):
        return _digest_of_value(value, registry, DistinctValues(registry, trusts_classes=True))
    return _digest_of_value(value, registry, DistinctValues(registry))


def _digest_of_value(value: object, registry: Registry | None, distinct: DistinctValues) -> str:
    return digest_of_loaded(as_loaded_lazily(value, registry, distinct, distinct.shortcuts)).hex()
