"""Makes a file ready for more records."""

import warnings
from typing import Any

from .._format.errors import UnfinishedWarning
from .._format.faults import plural
from .._records.index import Sizes, no_sizes
from .chain import Chain
from .directory import runs_from_end
from .sources import FileObjectSource, Source


def prepare_append(file: Any) -> tuple[int, Sizes]:
    """Seek to the end. Return where that is, and the sizes of the records that no index lists."""
    if not (file.seekable() and file.readable()):
        raise ValueError("mode 'a' needs a regular file, or a file object that can also read and seek")
    file.seek(0)
    source = FileObjectSource(file)
    end, unlisted = source.size, no_sizes()
    if next(runs_from_end(source), None) is None:
        end, unlisted = _check_unfinished(source)
    if end < source.size:
        torn = plural(source.size - end, "byte")
        warnings.warn(f"cutting {torn} of an incomplete frame from the end of the file", UnfinishedWarning, 5)
        file.truncate(end)
    file.seek(end)
    return end, unlisted


def _check_unfinished(source: Source) -> tuple[int, Sizes]:
    """Raise unless the records after the last index are intact, since the next index will vouch for them."""
    chain, again = Chain(source), Chain(source)
    for _ in chain:
        pass
    end, unlisted = chain.position.offset, chain.position.unlisted
    again.position.offset, again.position.records = (
        end - sum(unlisted),
        chain.position.records - len(unlisted),
    )
    for _ in unlisted:
        frame = again.next_record(whole=True)
        for error in frame.damage() if frame else ():
            raise error
    return end, unlisted
