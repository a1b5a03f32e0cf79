"""`open_records`: the one way from what a user names to its records."""

import os
import warnings
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard, cast

from .._format.errors import UnfinishedWarning, UserError
from .._frames.decoder import RecordDecoder
from .._helpers.spelling import option
from .._storage.finding import Pattern, find_files, is_folder, is_several
from .._storage.locations import File, absolute_path, is_url, local_path, without_secrets
from .._storage.pending import wait_for_saves
from .base import Indexed, Records, Unfinished, about
from .choice import Choice
from .one_file import open_file, open_value_folder
from .options import SourceOptions

if TYPE_CHECKING:
    from .._query.query import Query

Input: TypeAlias = File | Iterable[Pattern]
"""A path, a folder, a glob, a URL, a list of those, or a binary file object."""

# What only some inputs need is imported when it is needed, to keep start-up short.


def open_records(
    files: Input,
    decoder: RecordDecoder,
    options: SourceOptions,
    query: "Query | None" = None,
    choice: Choice = None,
) -> Records:
    """Open the records of any input. They are `Indexed`, unless the input is a stream or is followed.

    A query's paths are looked for at once, first in the records of `choice`, unless the input is a stream.

    Raises:
        TruncatedError: A file is cut short, and `options.unfinished` is not set.
        PathError: No record has one of the query's paths.
    """
    records = open_unchecked(files, decoder, options)
    try:
        if isinstance(records, Indexed) and not options.unfinished:
            records.require_finished()
        return with_query([records], query, choice)[0] if query else records
    except BaseException:
        records.close()
        raise


def open_indexed(
    files: Input,
    decoder: RecordDecoder,
    options: SourceOptions,
    query: "Query | None" = None,
    choice: Choice = None,
) -> Indexed:
    """`open_records`, for a caller that needs random access. A stream is first copied to a temporary file."""
    return open_records(files, decoder, options._replace(needs_index=True), query, choice).indexed()


def open_unchecked(files: Input, decoder: RecordDecoder, options: SourceOptions) -> Records:
    """Open an input for `only_value` or `selection`, which need no index and make their own checks."""
    if options.like is not None:
        options = options._replace(template=_template(options.like, decoder, options))
    if options.follow:
        return _open_followed(files, decoder, options)
    if isinstance(files, str | os.PathLike):
        wait_for_saves(files)
        return _open_named(os.fsdecode(files), decoder, options)
    if _is_list(files):
        patterns = _patterns(files)
        return _open_shards(", ".join(map(without_secrets, patterns[:3])), patterns, decoder, options)
    return open_file(cast(File, files), decoder, options)


def with_query(inputs: Sequence[Records], query: "Query", choice: Choice = None) -> list[Records]:
    """Apply one query to several inputs. Each of its paths must be in at least one of them."""
    from .query.indexed import Queried, require_paths
    from .query.stream import QueriedStream

    if all(isinstance(records, Indexed) for records in inputs):
        found = [Queried(records.indexed(), query) for records in inputs]
        require_paths(query, found, choice)
        return list(found)
    return [QueriedStream(cast(Any, records), query) for records in inputs]


def query_for(where: Any = None, fields: Any = None, drop: Any = None) -> "Query | None":
    """Build the query that a user's options ask for, if any. Each is one text, or several."""
    if not (where or drop) and fields is None:
        return None
    from .._query.query import Query

    return Query(several(where) or (), several(fields), several(drop) or ())


def several(given: Any) -> tuple[Any, ...] | None:
    """Give one text or several as a tuple, which can be gone through more than once."""
    return (given,) if isinstance(given, str) else None if given is None else tuple(given)


def reopenable(files: Input) -> tuple[File | list[str], str | list[str] | None]:
    """Give an input that can be used more than once, and its name for another process, if it has one."""
    if _is_list(files):
        patterns = _patterns(files)
        return patterns, list(map(absolute, patterns))
    file = cast(File, files)
    return file, absolute(os.fsdecode(file)) if isinstance(file, str | os.PathLike) else None


def absolute(name: str) -> str:
    """Give a path or a URL that does not depend on the working directory."""
    path = local_path(name)
    return name if path is None else absolute_path(path)


def warn_of_writer(file: Unfinished, stacklevel: int = 4) -> None:
    """Say that a file's records are only those so far."""
    text = f"{file.name}: the file is unfinished: its writer is still at work"
    warnings.warn(text, UnfinishedWarning, stacklevel)


def files_of(name: str, options: SourceOptions) -> list[str]:
    """List the .ev files that a name stands for, as the user would name them."""
    if not is_several(name, options.storage_options):
        return [name]
    from .stored import stored_decoder

    folder = open_value_folder(name, stored_decoder(), options) if os.path.isdir(name) else None
    if folder is None:
        return [given for _, given in _expanded(name, options)]
    folder.close()
    if folder.format != "ev":
        raise UserError(f"the folder {name} holds {folder.format} files, and this is for .ev ones")
    return list(folder.paths)


def _open_named(name: str, decoder: RecordDecoder, options: SourceOptions) -> Records:
    storage = options.storage_options
    if not is_several(name, storage):
        return open_file(name, decoder, options)
    if is_folder(name, storage) and (folder := open_value_folder(name, decoder, options)) is not None:
        return folder
    return _open_shards(without_secrets(name), [name], decoder, options)


def _open_shards(name: str, patterns: list[str], decoder: RecordDecoder, options: SourceOptions) -> Indexed:
    from .partitions import partitions_of
    from .shard import Shard
    from .shards import Shards

    shards = []
    for pattern in patterns:
        wait_for_saves(pattern)
        found = _expanded(pattern, options)
        partitions = partitions_of(pattern, [given for _, given in found])
        shards += [Shard(path, given, options, partitions.get(given, {})) for path, given in found]
    return Shards(name, shards, decoder, keeps_open=options.keeps_indexes)


def _expanded(pattern: str, options: SourceOptions) -> list[tuple[str, str]]:
    """Give each file of a folder or a glob, under a name that any process can open and as the user would."""
    if os.path.isdir(pattern) and not any(entry.endswith(".ev") for entry in os.listdir(pattern)):
        raise NoShards(
            f"the folder {pattern} has no .ev file; give a glob for others, "
            f"or {option('like', of='Reader')} for raw files"
        )
    is_relative = not (os.path.isabs(pattern) or is_url(pattern))
    paths = find_files(pattern, options.storage_options)
    return [(path, os.path.relpath(path) if is_relative else path) for path in paths]


class NoShards(FileNotFoundError):
    """A folder holds nothing that could be read."""


def _is_list(files: object) -> TypeGuard[Iterable[Any]]:
    is_one = isinstance(files, str | os.PathLike | bytes | bytearray | memoryview) or hasattr(files, "read")
    return isinstance(files, Iterable) and not is_one


def _patterns(files: Iterable[Any]) -> list[str]:
    patterns = list(files)
    for pattern in patterns:
        if not isinstance(pattern, str | os.PathLike):
            raise TypeError(f"a list of files holds paths, globs or URLs, not {type(pattern).__name__}")
    return list(map(os.fsdecode, patterns))


def _open_followed(files: Input, decoder: RecordDecoder, options: SourceOptions) -> Records:
    from .follow import Followed
    from .stored import stored_decoder

    follow = option("follow", True)
    path = local_path(files)
    if not isinstance(files, str | os.PathLike) or (path and os.path.exists(path) and _is_pipe(path)):
        raise UserError(f"{follow} is for one file, folder or glob; a pipe is read as it comes without it")
    if path is None or options.format not in (None, "ev"):
        raise UserError(f"{follow} is for .ev files on a disk of this machine")
    if "*" not in path:
        os.stat(path)  # a name that is misspelt would be waited for in vain

    def count_before() -> int:
        return len(open_indexed(files, stored_decoder(decoder.limits), SourceOptions(unfinished=True)))

    return Followed(os.fsdecode(files), path, decoder, options, count_before)


def _is_pipe(path: str) -> bool:
    return not (os.path.isfile(path) or os.path.isdir(path))


def _template(like: str, decoder: RecordDecoder, options: SourceOptions) -> Any:
    """Read the value whose dtypes and shapes the raw files have."""
    from .._convert.fitting import with_layout
    from .models import open_model
    from .stored import stored_decoder

    if model := open_model(like):
        if options.layout:
            raise UserError(f"the model says how its tensors lie, so leave out {option('layout')}")
        return model.output
    plain = SourceOptions(guesses_format=options.guesses_format, unfinished=options.unfinished)
    example = open_indexed(like, stored_decoder(decoder.limits), plain)
    choice = options.like_choice
    with about(example.name):
        number = example.only(None) if choice is None or len(example) == 1 else example.chosen(choice)[0]
    return with_layout(example.lazy(number, read_sparse=True), options.layout)
