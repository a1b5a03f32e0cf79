"""Opens what is named on the command line: a file, a folder, a glob or standard input."""

import functools
import mmap
import os
import sys
from pathlib import Path
from typing import Any

import click

from ... import _convert
from ..._convert import ForeignOptions, UserError, pte
from ..._convert._fitting import with_layout
from ..._convert._tables.partitions import partitions_of, with_partition
from ..._convert.pte import Method
from ..._format.foreign import CONVERTED
from ..._format.limits import Limits
from ..._log.unfinished import cut_short
from ..._storage.finding import find_files, is_folder, is_several
from ..._storage.locations import local_path, without_secrets
from ..._storage.opening import open_seekable
from ..._storage.sources import LocalSource, Source, Stream, as_file
from .._options import Reading
from .._terminal import about, progress, say
from .base import Input, Records
from .choice import is_forward
from .detecting import detect, streaming_format
from .ev_file import EvInput
from .scanning import FrameReader
from .several import SeveralInputs


def open_arriving(name: str, how: Reading) -> Records:
    """Open an input for one pass, so that the records of a pipe or a live log are given as they come."""
    if how.follow:
        return _open_followed(name, how)
    pipe = _pipe_at(name)
    if pipe is None or how.like or not is_forward(how.record):
        return open_records(name, how)
    from .pipes import PipedFrames, PipedText

    format = how.format or streaming_format(name, pipe.peek())
    if format == "ev":
        return PipedFrames(shown_name(name), pipe, _options_for(how), how.query, unfinished=how.unfinished)
    if format and CONVERTED[format].streams:
        return PipedText(shown_name(name), format, pipe, _options_for(how), how.query)
    return open_records(name, how)


def open_records(name: str, how: Reading, *, shows_cut: bool = False) -> Input:
    """Open a file, folder or glob of any format. Its records can be read until the command ends.

    `shows_cut` is for a command that says of a file that it is cut short, and so need not refuse it.
    """
    return with_query([open_stored(name, how, shows_cut=shows_cut)], how)[0]


def with_query(inputs: list[Input], how: Reading) -> list[Input]:
    """Apply --where, --fields and --drop. Each of their paths must be in one of the inputs."""
    if how.query is None:
        return inputs
    from .queried import Queried, require_paths

    with progress("looking for the paths", inputs):
        require_paths(how.query, inputs, how.record)
    return [Queried(records, how.query) for records in inputs]


def open_stored(
    name: str, how: Reading, *, format_is_fallback: bool = False, shows_cut: bool = False
) -> Input:
    """`open_records`, with no query."""
    options = _options_for(how)
    if how.like is not None:
        options = options._replace(like=_template(how.like, how), is_layout_known=says_layout(how))
    checked = set()
    partitions: dict[str, dict[str, Any]] = {}

    def open_one(path: str) -> Input:
        records = _open_file(path, options, how.format, format_is_fallback)
        if isinstance(records, EvInput) and not how.unfinished and path not in checked:
            checked.add(path)
            _check_finished(records, may_be_cut=shows_cut and (records.reachable() > 0 or path != name))
        records.paths = [path]
        if partitions.get(path) and CONVERTED[records.format].is_table:
            records.change_rows(functools.partial(with_partition, columns=partitions[path]))
        return records

    if os.path.isdir(name) and (how.format == "bin" or how.like):
        with about(name):
            return Input(name, "bin", None, _convert.module_for("bin").read_folder(name, options))
    with progress(f"opening {shown_name(name)}"):
        if is_several(name) and (folder := _folder_of_one_value(name, options)):
            return folder
        if not is_several(name):
            return open_one(name)
        paths = files_of(name)
        partitions.update(partitions_of(name, paths))
        return SeveralInputs(shown_name(name), paths, open_one)


def files_of(name: str) -> list[str]:
    """The .ev files of a folder, the files that a glob matches, or else the file itself."""
    if os.path.isdir(name) and (folder := _folder_of_one_value(name, ForeignOptions(limits()))):
        if folder.format != "ev":
            raise UserError(
                f"the folder {name} holds {folder.format} files, and this command is for .ev ones"
            )
        return list(folder.paths)
    if os.path.isdir(name) and not _has_shards(name):
        raise UserError(f"the folder {name} has no .ev file; give a glob for others, or --like for raw files")
    found = find_files(name) if is_several(name) else [name]
    return [
        os.path.relpath(path) if os.path.isabs(path) and not os.path.isabs(name) else path for path in found
    ]


def open_model(name: str | None) -> Method | None:
    """The main method of an ExecuTorch model, if the file is one."""
    if (
        name is None
        or name == "-"
        or is_several(name)
        or (source := open_source(name)).read(4, 4) != pte.IDENTIFIER
    ):
        return None
    with about(name), _convert.parsing("pte"):
        return pte.read_method(mapped(source))


def says_layout(how: Reading) -> bool:
    """Whether the user or a model has said how tensors lie in raw files."""
    return how.layout is not None or open_model(how.like) is not None


def open_source(name: str) -> Source:
    """Random access to a file, while anything refers to it. A stream is first copied to a temporary file."""
    with about(shown_name(name)):
        source = open_seekable(_pipe_at(name) or (sys.stdin.buffer if name == "-" else name))
    source.name = shown_name(name)
    return source


def mapped(source: Source) -> memoryview:
    """Map a whole file, so that only the bytes that are used are ever in memory."""
    if not source.size:
        return memoryview(b"")
    local: Any = source if isinstance(source, LocalSource) else Stream(as_file(source)).copied()
    return memoryview(mmap.mmap(local.file.fileno(), local.size, access=mmap.ACCESS_READ))


def shown_name(name: str) -> str:
    return "standard input" if name == "-" else without_secrets(name)


def limits() -> Limits:
    found: Limits = click.get_current_context().obj
    return found


def _folder_of_one_value(name: str, options: ForeignOptions) -> Input | None:
    """A model from the Hub, or a checkpoint of many ranks."""
    if not is_folder(name):
        return None
    from ..._convert._metadata import WithMetadata
    from ..._convert.folders import open_folder

    with about(shown_name(name)):
        if (folder := open_folder(name, options)) is None:
            return None
    records = WithMetadata([folder.value])
    records.metadata = folder.metadata
    found = Input(shown_name(name), folder.format, None, records)
    found.paths = folder.paths
    found.size = sum(map(os.path.getsize, folder.paths)) if local_path(name) else 0
    return found


def _options_for(how: Reading) -> ForeignOptions:
    return ForeignOptions(
        limits(), lossy=how.lossy, tensor_lists=how.tensor_lists, keeps_marks=how.keeps_marks
    )


def _pipe_at(name: str) -> Any:
    """The stream, if the name is a pipe's. It is opened once, so a look at its first bytes loses none."""
    if name == "-" and sys.stdin.isatty():
        raise UserError("standard input is a terminal; give a file, or pipe one in")
    if name == "-":
        return None if sys.stdin.buffer.seekable() else sys.stdin.buffer
    if (path := local_path(name)) is None or not Path(path).is_fifo():
        return None
    context = click.get_current_context()
    if path not in context.meta:
        context.meta[path] = context.with_resource(open(path, "rb"))  # noqa: SIM115
    return context.meta[path]


def _open_followed(name: str, how: Reading) -> Records:
    if name == "-" or _pipe_at(name):
        raise UserError("a pipe is read as it comes, so leave out --follow")
    if (path := local_path(name)) is None or how.format not in (None, "ev"):
        raise UserError("--follow is for .ev files on a disk of this machine")
    if "*" not in path:
        os.stat(path)  # a name that is misspelt would be waited for in vain
    from .following import Followed

    followed = Followed(name, path, FrameReader(limits(), keeps_marks=how.keeps_marks), how.query)
    if not is_forward(how.record):
        followed.count_back_from(len(open_stored(name, Reading(unfinished=True))) if followed.paths else 0)
    return followed


def _open_file(name: str, options: ForeignOptions, format: str | None, format_is_fallback: bool) -> Input:
    source = open_source(name)
    with about(source.name):
        if format is None or format_is_fallback:
            format = detect(name, source, options, format)
        if format == "ev":
            return EvInput(source.name, source, FrameReader(options.limits, keeps_marks=options.keeps_marks))
        return Input(source.name, format, source, _convert.read(format, source, options))


def _check_finished(records: EvInput, *, may_be_cut: bool) -> None:
    if records.is_cut and not may_be_cut:
        with about(records.name):
            raise cut_short(records.size, records.table.torn)
    if records.is_cut:
        say(f"warning: {records.name}: the file is unfinished, so records may be missing from its end")
    elif not (records.is_finished or records.table.damage):
        say(f"warning: {records.name}: the file is unfinished: its writer is still at work")


def _has_shards(folder: str) -> bool:
    return any(entry.endswith(".ev") for entry in os.listdir(folder))


def _template(like: str, how: Reading) -> Any:
    """Give the value whose dtypes and shapes the raw files have. --record picks among `like`'s too."""
    if model := open_model(like):
        if how.layout:
            raise UserError("the model says how its tensors lie, so leave out --layout")
        return model.output
    example = open_records(like, Reading(unfinished=how.unfinished))
    number = example.only(None) if how.record is None or len(example) == 1 else example.chosen(how.record)[0]
    return with_layout(example.lazy(number, read_sparse=True), how.layout)
