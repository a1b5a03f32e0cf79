"""Makes a file ready for more records."""

import array
import warnings
from typing import Any

from .._codec.decoding import NO_NAMES, decoding_for
from .._format.errors import UnfinishedWarning
from .._format.faults import plural
from .._records.index import no_sizes
from .chain import Chain
from .directory import runs_from_end
from .file_record import StoredRecord
from .sources import FileObjectSource, Source


def prepare_append(file: Any) -> tuple[int, "array.array[int]"]:
    """Seek to the end. Return where the records that no index lists start, and their sizes."""
    if not (file.seekable() and file.readable()):
        raise ValueError("mode 'a' needs a regular file, or a file object that can also read and seek")
    file.seek(0)
    source = FileObjectSource(file)
    end, unlisted = source.size, no_sizes()
    if next(runs_from_end(source), None) is None:
        end, unlisted = _check_unfinished(source)
    if end < source.size:
        torn = plural(source.size - end, "byte")
        warnings.warn(f"cutting {torn} of an incomplete frame from the end of the file", UnfinishedWarning, 3)
        file.truncate(end)
    file.seek(end)
    return end - sum(unlisted), unlisted


def _check_unfinished(source: Source) -> tuple[int, "array.array[int]"]:
    """Raise unless the records after the last index are intact, since the next index will vouch for them."""
    chain, decoding = Chain(source), decoding_for("numpy", None, NO_NAMES)
    for _ in chain:
        pass
    first_unlisted, again = chain.records - len(chain.unlisted), Chain(source)
    for offset, header, _ in again if chain.unlisted else ():
        if again.records >= first_unlisted:
            record = StoredRecord(source, offset, header, again.records)
            with record.located():
                for error in record.check_checksums(decoding):
                    raise error
    return chain.end, chain.unlisted
