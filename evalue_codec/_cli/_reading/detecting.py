"""Which format a file has."""

import os

from ... import _convert
from ..._convert import ForeignOptions, UserError, bpte, pte
from ..._format import foreign, frames
from ..._format.tags import Tag
from ..._frames.codec import dumps
from ..._frames.layout import is_foreign
from ..._log.record_table import runs_from_end
from ..._storage.sources import Source


def detect(name: str, source: Source, options: ForeignOptions, fallback: str | None) -> str:
    start = source.read(0, frames.HEADER_SIZE)
    by_suffix = _convert.SUFFIXES.get(os.path.splitext(name.partition("?")[0])[1].lower())
    if start[4:8] == bpte.IDENTIFIER:
        return "bpte"
    if start[4:8] == pte.IDENTIFIER:
        raise UserError("an ExecuTorch model holds no values; give it as --like")
    if by_suffix in ("bin", None) and options.like is not None and not start.startswith(frames.MAGIC):
        return "bin"
    if not start and by_suffix != "ev":
        raise UserError("the file is empty")
    if not is_foreign(start):
        return "ev"
    if by_suffix not in (None, "ev", "bin") and not start.startswith(foreign.LFS_POINTER):
        return str(by_suffix)
    if by_magic := _by_magic(source, start, fallback):
        return by_magic
    if fallback or next(runs_from_end(source), None):  # an index, after a first header that is damaged
        return fallback or "ev"
    format, faults = detect_without_magic(source, options) if start[0] <= max(Tag) else (None, [])
    if format is None:
        cause = f"no known magic ({'; '.join(faults)})" if faults else frames.not_ev_file(start).reason
        advice = "give --format, or --like for raw bytes" if by_suffix == "bin" else "give --format"
        raise UserError(f"{cause}; {advice}")
    return format


def streaming_format(name: str, start: bytes) -> str | None:
    """The format of a pipe, if its name or the bytes that have come so far say."""
    if start and frames.MAGIC.startswith(start[: len(frames.MAGIC)]):
        return "ev"
    format = foreign.by_suffix(os.path.splitext(name)[1]) or foreign.by_magic(start)
    return format.name if format and format.streams else None


def _by_magic(source: Source, start: bytes, fallback: str | None) -> str | None:
    format = foreign.by_magic(start)
    if format is None:
        return None
    if format.name == "pickle" and not fallback:
        raise UserError(
            "it is a pickle, which could run code; if you trust it, load it in Python and call ev.save. "
            "For a file of torch.save, give --format pt"
        )
    if start.startswith(foreign.ZIP_MAGIC) and b"data.pkl" in source.read(0, 512):
        return "pt"
    return format.name if format.is_converted else None


def detect_without_magic(source: Source, options: ForeignOptions) -> tuple[str | None, list[str]]:
    """A bare value or Android's bytes, if only one reading works or both agree; and why the others fail."""
    readings = {}
    faults = []
    for format in ("value", "executorch"):
        try:
            readings[format] = dumps(_convert.read(format, source, options)[0])
        except UserError as error:
            faults.append(f"as {format}, {error.__cause__}")
    if len(set(readings.values())) > 1:
        raise UserError(
            "a bare value and Android's bytes read differently; give --format value or executorch"
        )
    return next(iter(readings), None), faults
