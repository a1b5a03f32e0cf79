"""Makes a file ready for more records."""

import warnings

from .._format.errors import UnfinishedWarning
from .._format.faults import plural
from .._frames.index import entry_size, index_frame
from .._frames.position import Position
from .._storage.outputs import Output
from .._storage.sources import FileObjectSource, Source
from .chain import Chain
from .record_table import end_of_last_index


def prepare_append(output: Output) -> int:
    """Finish what an earlier writer left unfinished, seek to the end, and return where that is.

    That writer's records get an index of their own now, so that the next append need not verify them again.
    """
    file = output.file
    if not (file.seekable() and file.readable()):
        raise ValueError("mode 'a' needs a regular file, or a file object that can also read and seek")
    file.seek(0)
    source = FileObjectSource(file)
    position = _check_unlisted(source, end_of_last_index(source))
    end = position.offset
    if end < source.size:
        torn = plural(source.size - end, "byte")
        warnings.warn(f"cutting {torn} of an incomplete frame from the end of the file", UnfinishedWarning, 6)
        file.truncate(end)
    file.seek(end)
    if position.unlisted:
        output.write(index_frame(position.unlisted, position.binding, end))
        output.end_frame()
    return int(file.tell())


def _check_unlisted(source: Source, start: int) -> Position:
    """Go to the end of the complete frames. Raise if one that no index lists is damaged."""
    chain = Chain(source)
    chain.position.offset = start
    while chain.next_frame():
        pass
    again = Chain(source)
    again.position.offset = chain.position.offset - sum(map(entry_size, chain.position.unlisted))
    while frame := again.next_frame(whole=True):
        for error in frame.damage() if frame.header.records else ():
            raise error
    return chain.position
