"""Decides what an output carries beside its records: metadata that is true of them, and no unknown frame."""

import bisect
import importlib.util
from collections.abc import Iterable, Iterator, Sequence

from .._convert.losses import Losses
from .._file_formats import ARROW_SCHEMA, LOST_TYPES
from .._format.errors import DecodeError, LossError
from .._format.paths import format_path
from .._helpers.spelling import option
from .._outputs.records import one_section
from .._sources.base import Indexed, Records
from .._sources.choice import Choice
from .._sources.metadata import Metadata, Section, Span, conflicting_keys, differing_keys, shared_metadata
from .._sources.one_pass import OnePass


def sections_for_shards(records: Records, choice: Choice, losses: Losses) -> Iterator[Section]:
    """Group the records for an output of shards. Each shard has its own metadata, so nothing is merged."""
    if isinstance(records, Indexed) and len(spans := chosen_spans(records, choice)) == 1:
        return one_section(records.each(choice), _merged(spans, losses))
    return _sections(records, choice, losses)


def sections_for_a_log(records: Records, choice: Choice, losses: Losses) -> Iterator[Section]:
    """Group the records for a .ev or .evt file. Metadata that changes within one input stays in place."""
    if not isinstance(records, Indexed):
        return _while_files_agree(_sections(records, choice, losses))
    spans = chosen_spans(records, choice)
    if len(spans) > 1 and _are_of_one_file(spans):
        return _sections(records, choice, losses)
    return one_section(records.each(choice), _merged(spans, losses))


def sections_without_metadata(records: Records, choice: Choice, losses: Losses) -> Iterator[Section]:
    """Group the records for an output that is to have no metadata, but for the types of a table's columns."""
    if isinstance(records, Indexed):
        return one_section(records.each(choice), _types_in(_readable_spans(records, choice, losses), losses))
    return (
        Section(Span(span.start, _types_in([span], losses), span.file), values)
        for span, values in records.sections(choice)
    )


def metadata_for_a_file(records: Indexed, choice: Choice, losses: Losses) -> Metadata:
    """Give the metadata for a format that has one place for it, such as Parquet."""
    return _merged(chosen_spans(records, choice), losses)


def noting_skipped_frames(sections: Iterator[Section], records: Records, losses: Losses) -> Iterator[Section]:
    """Pass on the sections of a complete copy, and count the input's skippable frames as a loss.

    A file shows that it has some before anything is written. A stream shows it only by its end. A live log
    has no end, so it is asked before each record.
    """

    def check() -> None:
        if records.has_skipped_frames():
            losses.add("the frames that a newer version added beside the records")

    def checked(values: Iterable[object]) -> Iterator[object]:
        for value in values:
            check()
            yield value

    is_live = isinstance(records, OnePass) and records.is_endless
    check()
    for section in sections:
        yield section._replace(records=checked(section.records)) if is_live else section
    check()


def chosen_spans(records: Indexed, choice: Choice) -> Sequence[Span]:
    """Give the metadata of the chosen records. If there is none, give what all of the input shares."""
    return [_with_true_labels(span, records, choice) for span in _spans_with_a_record(records, choice)]


def _spans_with_a_record(records: Indexed, choice: Choice) -> Sequence[Span]:
    spans = records.spans()
    if not (differing_keys(spans) or any(span.losses for span in spans)):
        return spans[:1]
    numbers = records.chosen(choice)
    numbers = numbers if isinstance(numbers, range) else sorted(numbers)
    firsts = [bisect.bisect_left(numbers, span.start) for span in spans]
    ends = [*firsts[1:], len(numbers)]
    chosen = [span for span, first, end in zip(spans, firsts, ends, strict=True) if first < end]
    return chosen or [Span(0, shared_metadata(spans), records.name, spans[0].losses)]


def _with_true_labels(span: Span, records: Records, choice: Choice) -> Span:
    """Leave out the index that pandas keeps in metadata, unless the output has just its rows."""
    if "pandas" not in span.metadata:
        return span
    from .._convert.tables.row_labels import count_of_labels, without_labels

    count = count_of_labels(span.metadata)
    takes_all = choice is None and not records.has_condition
    if count is None or (takes_all and len(records.paths) == 1):
        return span
    if isinstance(records, Indexed) and _are_the_first(records.chosen(choice), count):
        return span
    loss = (
        "pandas' index, which is in no column and fits only all rows in their order (reset_index stores it)"
    )
    return Span(span.start, without_labels(span.metadata), span.file, (*span.losses, loss))


def _are_the_first(numbers: Sequence[int], count: int) -> bool:
    return len(numbers) == count and all(at == number for at, number in enumerate(numbers))


def _readable_spans(records: Indexed, choice: Choice, losses: Losses) -> Sequence[Span]:
    """Records that lie before some damage can be chosen, even if that hides the metadata."""
    try:
        return chosen_spans(records, choice)
    except DecodeError:
        if choice is None:
            raise
    losses.add("any types of a table's columns, since the metadata is damaged")
    return []


def _types_in(spans: Sequence[Span], losses: Losses) -> Metadata:
    """Give the entry of metadata that keeps the types of a table's columns, if the records came from one."""
    if not any(ARROW_SCHEMA in span.metadata or LOST_TYPES in span.losses for span in spans):
        return {}
    if not importlib.util.find_spec("pyarrow"):
        losses.add(LOST_TYPES)
        return {}
    from .._convert.tables.schemas import types_entry

    return types_entry(shared_metadata(spans))


def _sections(records: Records, choice: Choice, losses: Losses) -> Iterator[Section]:
    """Group the chosen records by their metadata, and note what that has lost."""
    for section in records.sections(choice):
        span = _with_true_labels(section.span, records, choice)
        losses.add(*span.losses)
        yield section._replace(span=span)


def _merged(spans: Sequence[Span], losses: Losses) -> Metadata:
    """Give the entries that all spans share. A key on which they disagree is a loss."""
    losses.add(*(loss for span in spans for loss in span.losses))
    for key in conflicting_keys(spans):
        losses.add(_conflict(key, spans))
    return shared_metadata(spans)


def _while_files_agree(sections: Iterator[Section]) -> Iterator[Section]:
    """Pass the sections on, and raise at the first file whose metadata differs from the one before.

    `lossy` cannot leave the key out, since it has been written before a live log's later shards are known.
    """
    before = None
    for section in sections:
        if before and before.file != section.span.file and (keys := conflicting_keys([before, section.span])):
            raise LossError(f"one file cannot hold {_conflict(keys[0], [before, section.span])}")
        before = section.span
        yield section


def _are_of_one_file(spans: Sequence[Span]) -> bool:
    return len({span.file for span in spans}) == 1


def _conflict(key: str, spans: Sequence[Span]) -> str:
    other = next(span for span in spans if key in differing_keys([spans[0], span]) or span is spans[-1])
    who = f"the parts of {other.file}" if other.file == spans[0].file else f"{spans[0].file} and {other.file}"
    return (
        f"the metadata's {format_path([key])}, on which {who} disagree "
        f"(shards such as part-*.ev keep each, and {option('no_metadata', True)} leaves all metadata out)"
    )
