"""`ev.recover`."""

from typing import Literal, overload

from .._format.limits import DEFAULT_LIMITS, Limits
from .._helpers.public import public
from .._sources.options import SourceOptions
from .._storage.locations import File, StorageOptions
from .damage import Observer
from .finishing import InPlaceReport, finish_in_place
from .inputs import InputOptions, name_or_object
from .salvaging import RecoveryReport, salvage


@overload
def recover(
    source: File,
    target: File,
    *,
    check: bool = True,
    limits: Limits | None = None,
    storage_options: StorageOptions = None,
) -> RecoveryReport: ...
@overload
def recover(
    source: File, *, in_place: Literal[True], check: bool = True, limits: Limits | None = None
) -> InPlaceReport: ...
@public
def recover(
    source: File,
    target: File | None = None,
    *,
    in_place: bool = False,
    check: bool = True,
    limits: Limits | None = None,
    storage_options: StorageOptions = None,
) -> RecoveryReport | InPlaceReport:
    """Copy every intact record of a damaged .ev file to a finished one, as `evalue recover` does.

    Packs stay packed. A damaged pack loses all of its records, and no others.

    With `in_place`, it finishes what killed writers have left instead, and cuts nothing but an incomplete
    last frame. A file that is damaged, or whose writer is at work, then stays as it is.

    Args:
        source: A path, a URL or a binary file object, which is never changed. With `in_place`, a local path,
            folder or glob.
        target: The new file: a path, a URL or a binary file object.
        in_place: Finish each unfinished file of `source` where it is. There is no `target` then.
        check: Raise if anything was lost. With False, test the report instead.
        limits, storage_options: As for `load`.

    Raises:
        DamageError: Something was lost or is still damaged, and `check` is set. All that could be recovered
            has been written by then, and the error's `report` says what.
        UnsupportedError: The source has an intact frame that only a newer version can copy.
        DecodeError: The source is no .ev file.

    >>> with ev.Writer("log.ev") as writer:
    ...     for number in range(3):
    ...         writer.write({"id": number})
    >>> import os; os.truncate("log.ev", 150)
    >>> report = ev.recover("log.ev", "saved.ev", check=False)
    >>> bool(report), list(ev.Reader("saved.ev"))
    (False, [{'id': 0}, {'id': 1}])
    """
    if in_place == (target is not None):
        raise TypeError("give either a target or in_place=True")
    how = InputOptions(SourceOptions(storage_options=storage_options), limits=limits or DEFAULT_LIMITS)
    damaged = name_or_object(source, "read")
    report: RecoveryReport | InPlaceReport
    if target is None:
        report = finish_in_place(damaged, how, Observer())
    else:
        report = salvage(damaged, name_or_object(target, "write"), how, Observer())
    return report.check() if check else report
