"""The schema of chosen records, as the data of `inspect --schema --json` and as lines of text."""

from collections.abc import Iterable, Iterator

from .._format.faults import plural
from .._format.lines import Line
from .._jobs.parts import having_path
from .._paths.parse import parse_path
from .._query.columns import Column
from .._sources.base import Records, is_read_from_frames
from .._sources.choice import Choice
from .._sources.stored import with_detail
from .report import Report, heading
from .schema import Schema
from .schema_lines import schema_lines


def schema_of(batches: Iterable[Column], path: str) -> Report:
    """Count the records, and describe each path at or below `path`."""
    steps = parse_path(path)
    schema = Schema()
    count = 0
    for batch in having_path(batches, steps):
        schema.add(batch.at(steps))
        count += len(batch.values)
    return {"chosen": count, "schema": list(schema.paths(steps))}


def schema_report(records: Records, choice: Choice, path: str) -> Report:
    """Report the file's facts, and the schema of the chosen records. It takes one pass."""
    needs_no_values = is_read_from_frames(records) and not parse_path(path)
    source = records.with_decoder(with_detail(records.decoder, "lengths")) if needs_no_values else records
    found = schema_of(source.batches(choice, in_part=True), path)
    return records.facts(choice) | found  # a pipe knows its facts only after the pass


def schema_report_lines(report: Report, *, everything: bool) -> Iterator[Line]:
    count = report["chosen"]
    which = "all records" if count == report["records"] else f"the {plural(count, 'record')} chosen"
    yield heading(report)
    yield [(f"Each path in {which}, how often it occurs, and what deviates:", "dim")]
    yield from schema_lines(report["schema"], everything=everything)
