"""A schema as lines of text: one for each kind of value at each path, and one for each deviation."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from rich.cells import cell_len

from .._format.lines import Line
from .._format.paths import printable
from .drawing import size_range

Entry = dict[str, Any]

_WIDEST_COLUMN = 44
_MOST_DEVIATIONS = 5  # of one kind's sizes


class Deviation(NamedTuple):
    """Something that only a few of the values at a path are."""

    what: str
    count: int  # type: ignore[assignment]
    records: list[int]  # the first

    @property
    def where(self) -> str:
        more = ", …" if self.count > len(self.records) > 2 else ""
        return f"record{'s' * (len(self.records) > 1)} {', '.join(map(str, self.records))}{more}"


def schema_lines(entries: list[Entry], *, everything: bool) -> Iterator[Line]:
    path_width = min(_WIDEST_COLUMN, max((cell_len(entry["path"]) for entry in entries), default=0))
    type_width = min(
        _WIDEST_COLUMN, max((cell_len(kind_text(entry["kinds"][0])) for entry in entries), default=0)
    )
    count_width = max((len(str(entry["count"])) for entry in entries), default=0)
    for entry in entries:
        usual = entry["kinds"][0]
        yield [
            (_padded(entry["path"], path_width), "bold"),
            (_padded(kind_text(usual), type_width), "cyan"),
            (f"{usual['count']:>{count_width}}", "green"),
        ]
        for deviation in deviations(entry, everything=everything):
            yield [
                (_padded("", path_width), ""),
                (_padded(deviation.what, type_width), "red"),
                (f"{deviation.count:>{count_width}}  ", "green"),
                (deviation.where, "dim"),
            ]


def deviations(entry: Entry, *, everything: bool = False) -> Iterator[Deviation]:
    """How the values at a path differ from the most of them."""
    for number, kind in enumerate(entry["kinds"]):
        if number:
            yield Deviation(kind_text(kind), kind["count"], kind["records"])
        sizes = kind.get("deviations", [])
        shown = sizes if everything or len(sizes) <= _MOST_DEVIATIONS + 1 else sizes[:_MOST_DEVIATIONS]
        yield from (Deviation(_size_text(one), one["count"], one["records"]) for one in shown)
        if rest := sizes[len(shown) :]:
            records = sorted({record for one in rest for record in one["records"]})[:3]
            yield Deviation("other sizes", sum(one["count"] for one in rest), records)
    if (missing := entry.get("missing")) and missing["count"] <= entry["count"]:
        yield Deviation("missing", missing["count"], missing["records"])
    elif missing:
        yield Deviation("only in", entry["count"], entry["kinds"][0]["records"])


def kind_text(kind: Entry) -> str:
    name = f"{printable(kind['name'][:60])}: " if "name" in kind else ""
    if "shape_range" in kind:
        return f"{name}{kind['dtype']}[{','.join(map(size_range, kind['shape_range']))}]"
    length = f"({size_range(kind['length_range'])})" if "length_range" in kind else ""
    return f"{name}{kind.get('dtype') or kind['type']}{length}"


def _size_text(deviation: Entry) -> str:
    what = "length" if deviation["axis"] is None else f"dim {deviation['axis']}"
    size = "" if deviation["size"] is None else f" {deviation['size']},"
    return f"{what} is{size} not {deviation['usual']}"


def _padded(text: str, width: int) -> str:
    return text + " " * max(2, width + 2 - cell_len(text))
