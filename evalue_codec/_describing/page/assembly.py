"""Assembles the content of a page from chosen records."""

import contextlib

from ..._debug.layer_records import has_layers
from ..._format.errors import PathError
from ..._jobs.inputs import InputOptions
from ..._jobs.parts import having_path
from ..._paths.parse import parse_path
from ..._sources.base import Indexed
from ..._sources.metadata import without_schema
from ..nodes import Node, node_for
from ..report import heading
from .content import DETAIL, Overview, capture_roots, record_root
from .document import Content, Finding


def page_content(records: Indexed, path: str, how: InputOptions) -> Content:
    """Read all chosen records for what is wrong or unusual, and then the few that the page shows."""
    overview = Overview(having_path(records.batches(how.record, in_part=True), parse_path(path)), path)
    is_several = records.reachable() > 1
    is_all = how.takes_all_whole and path == "."
    unusual = [] if records.is_finished else [Finding(records.name, "unfinished, so records may be missing")]
    if is_all and has_layers(records):
        notes = ["One call of the capture, as its layers. --record shows other records."]
        roots = capture_roots(records, overview)
    else:
        unusual += overview.unusual()
        notes, roots = _records_shown(records, overview, path, how)
    if is_all and (metadata := without_schema(records.metadata)):
        roots.insert(0, node_for(metadata, (), DETAIL) | {"label": "metadata"})
    facts = heading(records.facts(how.record))[1][0].removeprefix(": ")
    wrong = overview.wrong(records, is_several=is_several)
    return Content(records.name, facts, wrong, overview.nonfinite_count - len(wrong), unusual, notes, roots)


def _records_shown(
    records: Indexed, overview: Overview, path: str, how: InputOptions
) -> tuple[list[str], list[Node]]:
    numbers = records.chosen(how.record)
    roots = []
    for number in overview.worth_showing(numbers):
        with contextlib.suppress(PathError):  # another record has it
            roots.append(record_root(records, number, path, is_several=records.reachable() > 1))
    note = f"Abridged: {len(roots)} of {len(numbers)} records. --record and --where pick others."
    return [note] * (len(roots) < len(numbers)), roots
