"""`evalue inspect --schema`."""

from .._describing.report import heading
from .._describing.schema import Schema
from .._describing.schema_lines import schema_lines
from .._format.faults import plural
from .._jobs.parts import having_path
from .._paths.parse import parse_path
from .._sources.base import Records, about
from .._sources.choice import Choice
from ._terminal import progress, show, show_json


def show_schema(records: Records, choice: Choice, path: str, *, as_json: bool, everything: bool) -> None:
    steps = parse_path(path)
    schema = Schema()
    count = 0
    with progress("reading", [records]), about(records.name):
        for batch in having_path(records.batches(choice, in_part=True), steps):
            schema.add(batch.at(steps))
            count += len(batch.values)
        report = records.facts(choice)
    entries = list(schema.paths(steps))
    if as_json:
        show_json(report | {"chosen": count, "schema": entries})
        return
    which = "all records" if count == report["records"] else f"the {plural(count, 'record')} chosen"
    show([heading(report), [(f"Each path in {which}, how often it occurs, and what deviates:", "dim")]])
    show(schema_lines(entries, everything=everything))
