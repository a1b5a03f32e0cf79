"""`evalue recover --in-place`."""

import contextlib
import warnings
from typing import Any

from .._describing.lines import Line
from .._files.writer import Writer
from .._format.errors import DecodeError, TruncatedError, UserError
from .._format.faults import plural
from .._log.record_table import RecordTable
from .._log.recovery import Survey, copy_intact
from .._log.unfinished import latest_table
from .._outputs.targets import about_output, writing
from .._sources.base import about
from .._sources.opening import files_of
from .._sources.options import SourceOptions
from .._storage.locations import local_path
from .._storage.sources import Source
from ._arguments import limits, open_bytes
from ._terminal import explain, progress, say, show, show_json

Report = dict[str, Any]


def finish_in_place(name: str, *, as_json: bool) -> bool:
    """Finish each file that needs it. Say whether any bytes were cut, or any file is damaged."""
    if name == "-" or local_path(name) is None:
        raise UserError("--in-place is for files on a disk of this machine; give OUT")
    paths = files_of(name, SourceOptions(guesses_format=True))
    reports = []
    for path in paths:
        if report := _finish(path):
            reports.append({"file": path} | report)
            if not as_json:
                show([_line(reports[-1])])
    if as_json:
        show_json(reports)
    else:
        say(f"{len(paths) - len(reports)} of {plural(len(paths), 'file')} had been finished already")
    return any(report.get("cut") or report["state"] == "damaged" for report in reports)


def _finish(path: str) -> Report | None:
    try:
        with contextlib.closing(open_bytes(path)) as source, progress(path, [source]), about(path):
            table, is_cut = latest_table(source)
            if table.damage:
                raise table.damage
            if is_cut:
                return _add_index(path, source, table)
            return None if table.finished else {"state": "live"}
    except BlockingIOError:  # a writer has come meanwhile
        return {"state": "live"}
    except DecodeError as error:
        vars(error).pop("file_name", None)
        return {"state": "damaged", "message": explain(error)}


def _add_index(path: str, source: Source, table: RecordTable) -> Report:
    """An append verifies the records, and lists them. Frames before another file's index need a new file."""
    with about_output(path), warnings.catch_warnings(action="ignore"):  # of the cut, which is reported
        if table.is_joined:
            _rewrite(path, source)
        else:
            Writer(path, "a", sync=True).close()
    cut = source.size - (table.torn.offset or 0) if table.torn else 0
    return {"state": "finished", "records": len(table.offsets), "cut": cut}


def _rewrite(path: str, source: Source) -> None:
    with writing(path) as file:
        for finding in copy_intact(Survey(source, limits()), file):
            for error in finding.errors:
                if not isinstance(error, TruncatedError):
                    raise error
        if source.catch_up():
            raise BlockingIOError


def _line(report: Report) -> Line:
    if report["state"] == "finished":
        cut = f"; cut {plural(report['cut'], 'byte')} of an incomplete frame" if report["cut"] else ""
        text = f"finished with {plural(report['records'], 'record')}{cut}. Later ones may be missing."
    elif report["state"] == "live":
        text = "left as it is, since its writer is still at work"
    else:
        text = f"left as it is: {report['message']}. `evalue recover IN OUT` copies what is intact."
    return [(report["file"], "bold"), (f": {text}", "red" if report["state"] == "damaged" else "")]
