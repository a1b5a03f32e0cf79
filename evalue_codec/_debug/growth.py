"""How the error grows from layer to layer between two captures. It needs no model."""

import dataclasses
import itertools
import math
from typing import Any, NamedTuple

from .._sources.base import Indexed
from .calls import Record, why_incomplete
from .layer_records import Call, Event, calls_in
from .layer_report import LayerError, Verdict, margin
from .ledger import Ledger, other_names_gap
from .noise import precision_of
from .pairing import Judgement, judged, mismatch, paired, unpaired_text
from .places import Places
from .results import compared_results

_LARGE_STEP = 10  # dB, which is three times the error
_GRADUAL = "the error grows past rounding with no large step; compare_layers shows each layer's own"


class Point(NamedTuple):
    record: int  # in the first capture
    error: LayerError  # with all that the layer has inherited
    is_large_step: bool


class Growth:
    """Two captures, compared call by call.

    `points` is the curve of the first call with a large step, or else of the one with most error.
    """

    def __init__(self, first: Indexed, second: Indexed, bits: float, mask: Any) -> None:
        self.call = 0
        self.points: list[Point] = []
        self.is_exact = True
        self.missing: list[str] = []
        self.left_out: dict[str, str] = {}
        for number, calls in enumerate(itertools.zip_longest(calls_in(first), calls_in(second))):
            if None in calls:
                self.left_out.setdefault("", "one capture has more calls; capture the same ones")
                break
            records = [_record_of(calls[0], first), _record_of(calls[1], second)]
            self._add(number, _CallGrowth(calls, records, bits, mask))

    @property
    def first_step(self) -> Point | None:
        return next((point for point in self.points if point.is_large_step), None)

    @property
    def verdict(self) -> Verdict:
        if self.first_step:
            return "differs"
        return "inconclusive" if self.left_out else "agrees"

    def _add(self, number: int, found: "_CallGrowth") -> None:
        self.is_exact &= not any(point.error.max_error for point in found.points)
        self.missing = list(dict.fromkeys([*self.missing, *found.missing]))
        self.left_out = found.left_out | self.left_out
        has_step = any(point.is_large_step for point in found.points)
        if not self.first_step and (
            has_step or not self.points or _worst(found.points) < _worst(self.points)
        ):
            self.call = number
            self.points = found.points


def _record_of(call: Call, records: Indexed) -> Record | None:
    return None if call.record is None else records.lazy(call.record)


def _worst(points: list[Point]) -> float:
    return min((margin(point.error) for point in points), default=math.inf)


class _CallGrowth:
    """A point for each layer's outputs, for inputs that its caller's code has made, and for the results."""

    def __init__(
        self, calls: tuple[Call, Call], records: list[Record | None], bits: float, mask: Any
    ) -> None:
        self.points: list[Point] = []
        self.left_out: dict[str, str] = {}
        dtypes = {
            tensor.dtype for call in calls for event in call.events for tensor in event.tensors.values()
        }
        self._bits = min([bits, *map(precision_of, dtypes)])
        self._places = Places(records[0] or {}, mask if records[0] else None)
        self._ledgers = Ledger(calls[0]), Ledger(calls[1])
        self._known: dict[tuple[Any, Any], Judgement] = {}
        self._lowest = math.inf
        others = {event.key: event for event in calls[1].events}
        for event in calls[0].events:
            if event.key in others:
                self._compare(event, others[event.key])
        self._compare_results(calls[0], *records)
        self._account_for(calls)

    def _compare(self, first: Event, second: Event) -> None:
        name = "(inputs)" if first.owner is None else first.owner
        is_binding = (
            first.side == "outputs" or first.parent is None
        )  # a kernel may get a mask of another form
        pairs = list(paired(first.tensors, second.tensors))
        is_new = any((first.tensors[one], second.tensors[other]) not in self._known for one, other in pairs)
        errors = []
        for label, partner in pairs:
            pair = first.tensors[label], second.tensors[partner]
            if pair not in self._known:
                self._known[pair] = judged(name, label, pair, self._bits, self._places)
            error, doubt = self._known[pair]
            if doubt and is_binding:
                self.left_out.setdefault(first.layer, doubt)
            elif not doubt and (is_binding or pair[0].shape == pair[1].shape):
                errors.append(dataclasses.replace(error, name=name))
        if is_binding and not pairs and (fault := mismatch(name, first.tensors, second.tensors)):
            errors.append(fault)
        if errors and (is_binding or is_new):
            self._add_point(first.record, errors)
        for side, (own, other) in enumerate([(first, second), (second, first)]):
            self._ledgers[side].note_seen(own, has_compared=bool(errors))
            if own.side == "outputs":
                self._note_unpaired(self._ledgers[side], own, other, {pair[side] for pair in pairs})

    def _note_unpaired(self, ledger: Ledger, own: Event, other: Event, paired_labels: set[str]) -> None:
        for label in own.tensors:
            if label not in paired_labels and not (label in other.nones and own.parent is not None):
                text = unpaired_text(label, own.tensors, other.tensors, "compare_layers takes labels=")
                ledger.note_gap(own, text)

    def _compare_results(self, call: Call, first: Record | None, second: Record | None) -> None:
        root = call.events[0].layer
        for record in (first, second):
            if reason := why_incomplete(record, "args", "kwargs", "output"):
                self.left_out.setdefault(root, reason)
        if first is None or second is None or call.record is None:
            return
        findings = list(compared_results(first, second, call.events[-1], self._bits, self._places))
        if gap := next((finding.gap for finding in findings if finding.gap), None):
            self.left_out.setdefault(root, gap)
        if errors := [finding.error for finding in findings if finding.error]:
            self._add_point(call.record, errors)

    def _account_for(self, calls: tuple[Call, Call]) -> None:
        layers = [list(dict.fromkeys(event.layer for event in call.events)) for call in calls]
        only = [[name for name in own if name not in set(other)] for own, other in (layers, layers[::-1])]
        gaps = other_names_gap(only[0], len(layers[0]) - 1, only[1], "compare_layers takes names=")
        for ledger in self._ledgers:
            gaps |= dict(ledger.gaps())
        self.left_out = gaps | self.left_out
        unseen = self._ledgers[0].unseen_layers() | self._ledgers[1].unseen_layers()
        self.missing = [name for name in dict.fromkeys(layers[0] + layers[1]) if name in unseen]

    def _add_point(self, record: int, errors: list[LayerError]) -> None:
        error = min(errors, key=margin)
        snr = -math.inf if margin(error) == -math.inf else error.snr
        is_exact_kind = error.expected == math.inf  # integers, of which none may be wrong
        is_large_step = error.is_suspect and (is_exact_kind or snr < self._lowest - _LARGE_STEP)
        self.points.append(Point(record, error, is_large_step))
        self._lowest = min(self._lowest, snr)
        summed_rounding = 10 * math.log10(len(self.points))  # dB: each place so far may have added its own
        if margin(error) < -summed_rounding and not any(point.is_large_step for point in self.points):
            self.left_out.setdefault(error.name, _GRADUAL)
