"""Which format a file has.

Our own magic wins over any name. Otherwise the name decides. Only the command and `load_into` go on to guess
from a file's first bytes, so a program that loads strangers' .ev files never runs another format's parser.
"""

from collections.abc import Callable

from .. import _file_formats as formats
from .._format import frames
from .._format.errors import FormatError, UserError
from .._format.tags import Tag
from .._frames.layout import is_foreign
from .._helpers.spelling import either, option
from .._log.record_table import listings_from_end
from .._storage.locations import promise_of
from .._storage.sources import Source
from .options import SourceOptions

ReadAs = Callable[[str], object]
"""Reads the file's first record in a given format."""

_OURS = ("ev", "value")  # a file and a bare value, which share one parser
_EXECUTORCH_IDENTIFIER = slice(4, 8)


def is_plainly_ev(name: str | None, options: SourceOptions) -> bool:
    """Say whether a file is read as .ev whatever its bytes are. A file object has no name."""
    if options.format is None and not options.guesses_format and (name is None or name.endswith(".ev")):
        return True  # the usual case, in which even the table of formats would cost too much
    if options.format not in (None, *formats.CONVERTED):
        raise ValueError(f"format must be one of {', '.join(formats.CONVERTED)}, not {options.format!r}")
    if options.format not in (None, *_OURS) and not options.format_is_fallback:
        if _allows_only_ours(name, options):
            what = "a file object" if name is None else "a name that ends in .ev"
            raise UserError(f"{what} is only ever read as .ev, and not as {options.format}")
        return False
    if options.guesses_format or options.like:
        return options.format == "ev" and not options.format_is_fallback
    named, wrapper = promise_of(name)
    promises_no_other = wrapper is None and (named is None or named.name in ("ev", "bin"))
    return options.format == "ev" or (options.format is None and promises_no_other)


def detect(name: str | None, source: Source, options: SourceOptions, read_as: ReadAs) -> str:
    """Give the format of a file that is not plainly .ev."""
    start = source.read(0, frames.HEADER_SIZE)
    if options.format and not options.format_is_fallback:
        return options.format
    if start.startswith(frames.MAGIC) or (start and not is_foreign(start)):
        return "ev"
    if _allows_only_ours(name, options):
        return _ours(source, start, read_as)
    by_name = _by_name(name)
    if options.guesses_format and (found := _executorch_format(start)):
        return found
    if by_name in ("bin", None) and options.like is not None:
        return "bin"
    if by_name == "json" and options.format in ("jsonl", "json-array"):  # such files are often named .json
        by_name = options.format
    if not start and (by_name != "jsonl" or promise_of(name).wrapper):  # JSON Lines may have no record
        raise FormatError("the file is empty")
    if by_name not in (None, "bin") and not start.startswith(formats.LFS_POINTER):
        return str(by_name)
    if not options.guesses_format:
        raise _unsupported(name, start) or frames.not_ev_file(start)
    return _guess(source, start, name, options.format, read_as)


def streaming_format(name: str | None, start: bytes, options: SourceOptions) -> str | None:
    """Give the format of a pipe, if its name or first bytes tell, and it can be read as it comes."""
    format: str | None
    if options.format and not options.format_is_fallback:
        format = options.format
    elif start and frames.MAGIC.startswith(start[: len(frames.MAGIC)]):
        format = "ev"
    else:
        by_magic = formats.by_magic(start) if options.guesses_format else None
        format = _by_name(name) or (by_magic and by_magic.name)
    is_streamed = format in formats.CONVERTED and formats.CONVERTED[format].streams
    return format if is_streamed else None


def compression_of(name: str | None, start: bytes, format: str) -> str | None:
    """Give the compression of a text file, which its name says. Raise if its bytes are plainly no text.

    Earlier releases wrote plain text under names such as `x.jsonl.gz`, so the magic must be there too.
    """
    found = formats.by_magic(start) if formats.CONVERTED[format].is_text else None
    if found is None or found.is_text:
        return None
    if found.name in formats.COMPRESSIONS and found is promise_of(name).wrapper:
        return found.name
    raise FormatError(f"not a valid {format} file: it looks like {found.description}")


def other_look(start: bytes, format: str) -> str:
    """Say what a file looks like that could not be read in `format`, if that is another format."""
    found = formats.by_magic(start)
    if found is None or found.name == format or (format == "pt" and found.name in ("npz", "pickle")):
        return ""
    return f"; it looks like {found.description}"


def format_without_magic(read_as: ReadAs) -> tuple[str | None, list[str]]:
    """Tell a bare value from Android's bytes, if one reading works or both agree. Also say what failed."""
    readings = {}
    faults = []
    from .._frames.codec import dumps

    for format in ("value", "executorch"):
        try:
            readings[format] = dumps(read_as(format))
        except UserError as error:
            faults.append(f"as {format}, {error.__cause__}")
    if len(set(readings.values())) > 1:
        advice = either(
            python='format="value" or "executorch" to load or Reader', command="--format value or executorch"
        )
        raise FormatError(f"a bare value and Android's bytes read differently; give {advice}")
    return next(iter(readings), None), faults


def _by_name(name: str | None) -> str | None:
    """Give the format that a name stands for, if it can be read. Only text is read through a wrapper."""
    named, wrapper = promise_of(name)
    if named is None or not named.is_converted:
        return None
    return named.name if wrapper is None or named.is_text else None


def _unsupported(name: str | None, start: bytes) -> FormatError | None:
    """Make the error for a file whose first bytes, or else its name, show a format that is not read."""
    named, wrapper = promise_of(name)
    found = formats.by_magic(start) or wrapper or named
    if found is None or found.is_converted:
        return None
    return FormatError(f"not a .ev file: it looks like {found.description}")


def _allows_only_ours(name: str | None, options: SourceOptions) -> bool:
    """The command's standard input is a file object too, but there the user has chosen the file."""
    return _by_name(name) == "ev" or (name is None and not options.guesses_format)


def _ours(source: Source, start: bytes, read_as: ReadAs) -> str:
    """A file that must be ours is a bare value if that reading works. Reading it as .ev names any fault."""
    if start and start[0] <= max(Tag) and not next(listings_from_end(source), None):
        try:
            read_as("value")
        except UserError:
            return "ev"
        return "value"
    return "ev"


def _executorch_format(start: bytes) -> str | None:
    if start[_EXECUTORCH_IDENTIFIER] == formats.PTE_IDENTIFIER:
        raise FormatError(
            f"an ExecuTorch model holds no values; give it as {option('like', of='Reader and convert')}"
        )
    return "bpte" if start[_EXECUTORCH_IDENTIFIER] == formats.BPTE_IDENTIFIER else None


def _guess(source: Source, start: bytes, name: str | None, fallback: str | None, read_as: ReadAs) -> str:
    if by_magic := _by_magic(source, start, fallback):
        return by_magic
    if fallback or next(listings_from_end(source), None):  # an index, after a first header that is damaged
        return fallback or "ev"
    format, faults = format_without_magic(read_as) if start[0] <= max(Tag) else (None, [])
    if format is not None:
        return format
    if error := _unsupported(name, start):
        raise error
    cause = f"no known magic ({'; '.join(faults)})" if faults else frames.not_ev_file(start).reason
    advice = f", or {option('like', of='Reader')} for raw bytes" if _by_name(name) == "bin" else ""
    raise FormatError(f"{cause}; give {option('format', of='load and Reader')}{advice}")


def _by_magic(source: Source, start: bytes, fallback: str | None) -> str | None:
    format = formats.by_magic(start)
    if format is None:
        header_size = int.from_bytes(start[:8], "little")
        is_safetensors = start[8:10] == b'{"' and header_size <= source.size - 8
        return "safetensors" if is_safetensors else None
    if format.name == "pickle" and not fallback:
        raise FormatError(
            "it is a pickle, which is not supported since it could run code; "
            "if you trust it, load it in Python and call ev.save. "
            f"For a file of torch.save, give {option('format', 'pt', of='load and Reader')}"
        )
    if start.startswith(formats.ZIP_MAGIC) and b"data.pkl" in source.read(0, 512):
        return "pt"
    return format.name if format.is_converted else None
