"""Splits records into a piece: in the core where it can, and otherwise in Python, with the same result."""

import datetime
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._codec.decoding import rebuilt
from ..._codec.lowering import lowerer
from ..._codec.registry import NO_NAMES
from ..._engine import Shredder, decode, encode
from ..._format import named
from ..._format.dtypes import code_of
from ..._format.errors import UserError
from ..._format.iso_times import from_iso
from ..._format.layout import order_of
from ..._format.limits import NO_LIMITS, Limits
from ..._format.named import Named
from ..._format.tags import Tag, is_int64
from ..._frames.decoder import plain_decoder
from ..._lazy.in_pieces import read_tensors
from ..._values.tree import attributes, content
from . import BATCH_BYTES
from .pieces import ITEM, LONGEST_SHORT_TUPLE, Branch, Clock, Form, Layout, Path, Place, Step, inside

MOST_ROWS = 1 << 16  # of a piece

_MOST_BYTES = (1 << 31) - 1  # that Arrow's offsets can count
_MOST_EXPONENT = 999_999
_EPOCH = datetime.datetime(1970, 1, 1)
_MICROSECOND = datetime.timedelta(microseconds=1)
_OPAQUE = Form("encoded")
_SIZED = ("str", "bytes", "decimal", "tensor", "scalar")


class Cut(NamedTuple):
    """What a pass over the records is asked for."""

    opaque: Sequence[Path] = ()  # the places whose values are to stay whole. A first pass adds to them.
    most_rows: int = MOST_ROWS
    first: int = 0  # how many records to pass over, since an earlier pass has kept their pieces


def pieces_of(records: Iterable[Any], cut: Cut) -> Iterator[Place]:
    """Split records in stored form into as many pieces as it takes."""
    lower = lowerer(NO_NAMES)
    values: list[bytes] = []
    size = 0
    for record in itertools.islice(records, cut.first, None):
        values.append(value := encode(read_tensors(record), lower))
        size += len(value)
        if size >= BATCH_BYTES or len(values) >= cut.most_rows:
            yield from pieces_of_values(values, cut.opaque)
            values, size = [], 0
    if values:
        yield from pieces_of_values(values, cut.opaque)


def pieces_of_values(values: list[bytes], opaque: Sequence[Path] = ()) -> Iterator[Place]:
    """Split records that are given as bare values. That takes several pieces if they have very many keys."""
    shredder = Shredder((), (), opaque, NO_LIMITS)
    if shredder.add_values(values):
        yield assembled(shredder.finish()[0], NO_LIMITS)
    elif shredder.is_crowded:
        del shredder
        yield from pieces_of_values(values[: len(values) // 2], opaque)
        yield from pieces_of_values(values[len(values) // 2 :], opaque)
    else:
        decoding = plain_decoder(NO_LIMITS).decoding
        yield shredded([decode(value, decoding) for value in values], opaque)


def assembled(nodes: list[Any], limits: Limits) -> Place:
    """Make a piece of the core's nodes.

    Raises:
        DecodeError: A value that the core has only copied is invalid.
    """
    root = Place(nodes[0][4])
    places: dict[int, tuple[Place, str | None]] = {0: (root, None)}
    branches: dict[int, Branch] = {}
    for number, parent, kind, key, size, *buffers in nodes[1:]:
        if kind == "name":
            places[number] = places[parent][0], key.decode()
        elif kind in ("field", "position", "item"):
            step = key.decode() if kind == "field" else key[0] if kind == "position" else ITEM
            place = branches[parent].children[step] = branches[parent].child(step)
            places[number] = place, None
        else:
            place, name = places[parent]
            branch = branches[number] = Branch(Form(kind, key, name), size, *buffers)
            place.branches.append(branch)
            if kind == "encoded":
                branch.values = list(_decoded(branch, limits))
    return root


def _decoded(branch: Branch, limits: Limits) -> Iterator[Any]:
    """Decode values that were cut out of their records. Bytes in front restore their tensors' alignment."""
    decoding = plain_decoder(limits).decoding
    data = bytes(branch.data)
    spans = itertools.pairwise(branch.bounds().tolist())
    for (start, end), phase in zip(spans, bytes(branch.extra), strict=True):
        padding = (phase - 4) % 16
        front = bytes([Tag.TUPLE, 2, Tag.BYTES, padding]) + bytes(padding)
        yield decode(front + data[start:end], decoding)[1] if phase else decode(data[start:end], decoding)


def shredded(records: list[Any], opaque: Sequence[Path] = ()) -> Place:
    """Split records in stored form, with no help from the core."""
    return _place_of(len(records), list(enumerate(records)), opaque)


def _place_of(size: int, filled: list[tuple[int, Any]], opaque: Sequence[Path]) -> Place:
    """Sort the values of a place, each with its slot, into branches. `opaque` starts at this place."""
    groups: dict[Form, list[tuple[int, Any]]] = {}
    for slot, value in filled:
        form, part = (_OPAQUE, value) if () in opaque and value is not None else _classified(value)
        groups.setdefault(form, []).append((slot, part))
    return Place(size, [_branch_of(form, group, opaque) for form, group in groups.items()])


def _branch_of(form: Form, group: list[tuple[int, Any]], opaque: Sequence[Path]) -> Branch:
    slots, parts = zip(*group, strict=True)
    branch = Branch(form, len(parts), b"" if slots[-1] == len(slots) - 1 else _as_int32(slots))
    if form.kind in ("tensor", "scalar"):
        branch.extra = np.array([tensor.shape for tensor in parts], np.int64).tobytes()
        parts = tuple(
            tensor.transpose(Layout.of(form).order or range(tensor.ndim)).tobytes() for tensor in parts
        )
    if form.kind in (*_SIZED, "list", "tuple"):
        branch.ends = _as_int32(list(itertools.accumulate(map(len, parts), initial=0)))
    if form.kind in ("dict", "short_tuple", "list", "tuple"):
        for step, filled in _children_of(form.kind, parts).items():
            branch.children[step] = _place_of(branch.child(step).size, filled, inside(opaque, step))
    elif form.kind == "encoded":
        branch.values = parts
    else:
        branch.data = b"".join(parts)
    return branch


def _children_of(kind: str, containers: Sequence[Any]) -> dict[Step, list[tuple[int, Any]]]:
    if kind in ("list", "tuple"):
        items = list(enumerate(itertools.chain.from_iterable(containers)))
        return {ITEM: items} if items else {}
    children: dict[Step, list[tuple[int, Any]]] = {}
    for slot, container in enumerate(containers):
        for step, value in container.items() if kind == "dict" else enumerate(container):
            children.setdefault(step, []).append((slot, value))
    return children


def _as_int32(numbers: Sequence[int]) -> bytes:
    if numbers[-1] > _MOST_BYTES:
        raise UserError("a record has a value of about 2 GiB or more, which is too large for a table")
    return np.array(numbers, np.int32).tobytes()


def _classified(value: Any) -> tuple[Form, Any]:
    """Return a value's form, and what its branch keeps of it: its bytes, or else the value."""
    kind = type(value)
    if value is None:
        return Form("none"), b""
    if kind in (bool, float) or is_int64(value):
        return Form(kind.__name__), np.array(value, np.int64 if kind is int else kind).tobytes()
    if kind is int and 0 < value < 1 << 64:
        return Form("uint"), value.to_bytes(8, "little")
    if kind in (str, bytes):
        return Form(kind.__name__), value.encode() if kind is str else value
    if kind is tuple and len(value) <= LONGEST_SHORT_TUPLE:
        return Form("short_tuple", bytes([len(value)])), value
    if kind in (list, tuple) or (kind is dict and all(type(key) is str for key in value)):
        return Form(kind.__name__), value
    if isinstance(value, np.ndarray | np.generic) and (code := code_of(value.dtype)) is not None:
        tensor = np.asarray(value)
        layout = Layout(code, tensor.ndim, order_of(tensor))
        return Form("tensor" if kind is np.ndarray else "scalar", layout.as_detail()), tensor
    return (kind is Named and _classified_name(value)) or (_OPAQUE, value)


def _classified_name(value: Named) -> tuple[Form, Any] | None:
    if value.name in (named.SET, named.FROZENSET) or not value.name.startswith(("ev.", "transformers.")):
        form, part = _classified(value.value)
        is_usable = form.kind not in ("none", "encoded") and form.name is None
        return (form._replace(name=value.name), part) if is_usable else None
    classify = _EVERYDAY.get(value.name)
    found = classify and rebuilt(value)
    if classify is None or (isinstance(found, Named) and classify is not _datetime):
        return None
    return classify(found, value)


def _counted(kind: str, span: datetime.timedelta, detail: bytes = b"") -> tuple[Form, bytes]:
    return Form(kind, detail), (span // _MICROSECOND).to_bytes(8, "little", signed=True)


def _date(day: datetime.date, stored: Named) -> tuple[Form, bytes]:
    return Form("date"), (day - _EPOCH.date()).days.to_bytes(4, "little", signed=True)


def _time(moment: datetime.time, stored: Named) -> tuple[Form, bytes] | None:
    if moment.tzinfo or moment.fold:
        return None
    return _counted("time", datetime.datetime.combine(_EPOCH, moment) - _EPOCH)


def _datetime(loaded: Any, stored: Named) -> tuple[Form, bytes] | None:
    """Go by the stored text, since this system may lack the zone or have other rules for it."""
    facts = attributes(stored)
    moment = from_iso(datetime.datetime, content(stored))
    if moment is None:
        return None
    offset = moment.utcoffset()
    if facts.keys() != {"zone", "label", "fold"} or (facts["zone"] and offset is None):
        return None
    clock = Clock(None if offset is None else offset // _MICROSECOND, **facts)
    span = moment.replace(tzinfo=None) - _EPOCH - (offset or datetime.timedelta())
    return _counted("datetime", span, clock.as_detail())


def _timedelta(span: datetime.timedelta, stored: Named) -> tuple[Form, bytes] | None:
    return _counted("timedelta", span) if is_int64(span // _MICROSECOND) else None


def _decimal(number: Any, stored: Named) -> tuple[Form, bytes] | None:
    exponent = stored.value.partition("E")[2]
    is_usable = number.is_finite() and abs(int(exponent or 0)) <= _MOST_EXPONENT
    return (Form("decimal"), stored.value.encode()) if is_usable else None


def _numpy_time(time: Any, stored: Named) -> tuple[Form, bytes] | None:
    facts = attributes(stored)
    if not facts["scalar"] or np.isnat(time):
        return None
    return Form(stored.name.removeprefix("ev."), facts["unit"].encode()), time.astype("<i8").tobytes()


_EVERYDAY: dict[str, Callable[[Any, Named], tuple[Form, bytes] | None]] = {
    named.DATE: _date,
    named.TIME: _time,
    named.DATETIME: _datetime,
    named.TIMEDELTA: _timedelta,
    named.UUID: lambda uuid, stored: (Form("uuid"), uuid.bytes),
    named.DECIMAL: _decimal,
    named.DATETIME64: _numpy_time,
    named.TIMEDELTA64: _numpy_time,
}
