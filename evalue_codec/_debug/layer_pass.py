"""One captured call, made again on a model whose layers are watched.

At each layer, the tensors that go in and come out are compared with the recorded ones, and the recorded ones
are handed on. So a layer shows only its own error, and an error in its inputs belongs to its caller's code.
"""

import collections
import dataclasses
import functools
import math
import threading
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._codec.registry import Registry
from .._format.paths import Steps
from .._values.arrays import as_array
from .calls import Record, autocast_dtypes, call_again, inputs_of, outcome_of
from .intercepting import (
    cast,
    changes_of,
    intercepted,
    labelled_tensors,
    none_labels,
    output_groups,
    torch,
    with_part,
)
from .layer_records import Call, Event
from .layer_report import Findings, error_of
from .ledger import Ledger
from .noise import Noise, precision_of
from .pairing import judged, mismatch, paired, unpaired_text
from .places import Places
from .results import compared_results

Groups = tuple[Any, ...]
"""`(args, kwargs)`, or what `output_groups` gives."""


class Setting(NamedTuple):
    """What holds for every call of a comparison."""

    modules: Mapping[str, Any]  # the model's, by their recorded names
    names: Mapping[str, str]  # the model's, by the recorded ones
    labels: Mapping[str, str]
    bits: float  # the precision that the user has stated
    registry: Registry | None


@dataclasses.dataclass
class _Frame:
    """A layer that is running. `bits` is the precision of the coarsest dtype that it works with."""

    name: str
    entry: Event
    bits: float


class _Swap(NamedTuple):
    """A recorded tensor that a layer was given in the place of its caller's."""

    original: Any
    substitute: Any
    version: int


class LayerPass:
    """Runs one call, and adds to the findings."""

    def __init__(self, setting: Setting, call: Call, places: Places, findings: Findings) -> None:
        self.ledger = Ledger(call)
        self._setting = setting
        self._call = call
        self._places = places
        self._findings = findings
        self._exits = {event.key[:2]: event for event in call.events if event.side == "outputs"}
        self._waiting: dict[Any, list[Event]] = collections.defaultdict(list)  # entries, by module
        for event in call.events:
            if event.side == "inputs" and event.layer in setting.modules:
                self._waiting[setting.modules[event.layer]].append(event)
        self._stack: list[_Frame] = []
        self._bits = setting.bits
        self._cached_by: dict[int, tuple[Any, str]] = {}  # which layer put each tensor into a cache
        self._thread = threading.get_ident()

    def run(self, inputs: Record, recorded: Record) -> None:
        """`inputs` is the call's record with real tensors, and `recorded` the same with references."""
        exit = self._call.events[-1]
        arounds = {module: functools.partial(self._layer, module) for module in self._waiting}
        arguments = inputs_of(inputs)
        # Grad mode is as recorded, since it picks kernels. What it saves would keep all tensors alive.
        saving_nothing = torch().autograd.graph.saved_tensors_hooks(lambda _: None, lambda _: None)
        with intercepted(arounds), saving_nothing:
            output = call_again(self._setting.modules[exit.layer], inputs, arguments)
        found = outcome_of(output, arguments, recorded, self._setting.registry)
        for steps, error, gap in compared_results(recorded, found, exit, self._bits, self._places):
            name = self._cache_owner(arguments | {"output": output}, steps, self._setting.names[exit.layer])
            if error is None:
                self._findings.leave_out(name, gap)
            else:
                self._findings.add(dataclasses.replace(error, name=name))

    def _layer(self, module: Any, run: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        entry = self._next_entry(module) if threading.get_ident() == self._thread else None
        if entry is None:
            return run(*args, **kwargs)
        frame = _Frame(self._setting.names[entry.layer], entry, self._bits_of(module, entry, (args, kwargs)))
        swaps: list[_Swap] = []
        self.ledger.note_seen(entry, has_compared=False)
        if self._stack:
            (args, kwargs), swaps = self._settle(entry, (args, kwargs), self._stack[-1])
        self._note_caches((args, kwargs), self._stack[-1] if self._stack else frame)
        self._stack.append(frame)
        try:
            output = run(*args, **kwargs)
        finally:
            self._stack.pop()
        for swap in swaps:  # the caller may count on a change in place
            if changes_of(swap.substitute) != swap.version:
                swap.original.copy_(swap.substitute)
        self._note_caches((args, kwargs), frame)
        self._bits = min(self._bits, frame.bits)
        if self._stack:
            self._stack[-1].bits = min(self._stack[-1].bits, frame.bits)
        (settled,), _ = self._settle(self._exits[entry.key[:2]], output_groups(output), frame)
        return settled[0] if torch().is_tensor(output) else settled

    def _next_entry(self, module: Any) -> Event | None:
        """The module's first recorded call that has not been made, inside the layer that is running."""
        waiting = self._waiting[module]
        start = self._stack[-1].entry.record if self._stack else -1
        end = self._exits[self._stack[-1].entry.key[:2]].record if self._stack else math.inf
        at = next((at for at, entry in enumerate(waiting) if start < entry.record < end), None)
        return None if at is None else waiting.pop(at)

    def _bits_of(self, module: Any, entry: Event, groups: Groups) -> float:
        tensors = [*module.parameters(), *(tensor for _, tensor in labelled_tensors(groups).values())]
        dtypes = {tensor.dtype for tensor in tensors if tensor.is_floating_point()}
        dtypes |= {getattr(torch(), name) for name in autocast_dtypes().values()}
        live = (-math.log2(torch().finfo(dtype).eps) for dtype in dtypes)
        recorded = (precision_of(tensor.dtype) for tensor in entry.tensors.values())
        return min([self._setting.bits, *live, *recorded])

    def _settle(self, event: Event, groups: Groups, owner: _Frame) -> tuple[Groups, list[_Swap]]:
        """Note how the tensors differ from the recorded ones, and put those in their place."""
        live = labelled_tensors(groups)
        arrays = {label: as_array(tensor) for label, (_, tensor) in live.items()}
        recorded = {self._label_for(label, live): tensor for label, tensor in event.tensors.items()}
        substitutes: dict[tuple[int, int], Any] = {}  # so that arguments that are one tensor stay one
        compared = set()
        for label, partner in paired(recorded, arrays):
            steps, tensor = live[partner]
            key = id(recorded[label]), id(tensor)
            if key not in substitutes:
                pair = np.asarray(recorded[label]), arrays[partner]
                substitutes[key] = self._substitute(event, label, pair, tensor, owner)
            if substitutes[key] is not None:
                compared.add(label)
                groups = groups if substitutes[key] is tensor else with_part(groups, steps, substitutes[key])
        if event.side == "outputs":
            self._account_for(event, recorded, arrays, compared, none_labels(groups), owner)
        tensors = {id(tensor): tensor for _, tensor in live.values()}
        changes = ((tensors[original], new) for (_, original), new in substitutes.items() if new is not None)
        return groups, [_Swap(old, new, changes_of(new)) for old, new in changes if new is not old]

    def _label_for(self, label: str, live: Mapping[str, Any]) -> str:
        renamed = self._setting.labels.get(label, label)
        return renamed if renamed in live else label

    def _substitute(self, event: Event, label: str, pair: Any, tensor: Any, owner: _Frame) -> Any:
        """Compare one tensor, and give what is to be handed on for it; or None if that settled nothing."""
        from .._integrations.torch import to_torch

        recorded, found = pair
        kind = event.type if event.side == "outputs" else ""
        error, doubt = judged(owner.name, label, pair, owner.bits, self._places, kind)
        is_other_form = event.side == "inputs" and recorded.shape != found.shape and error.is_suspect
        if doubt and event.side == "outputs":
            self.ledger.note_gap(event, doubt)
        if doubt or is_other_form:  # as the masks of two attention kernels have
            return None
        self._findings.add(error)
        if not error.max_error and not error.nonfinite:
            return tensor
        with torch().inference_mode(False):  # in which torch would not count changes
            wanted = cast(to_torch(recorded), tensor.dtype).to(tensor.device).reshape(tensor.shape)
            if wanted.equal(tensor):
                return tensor
            return wanted if wanted.stride() == tensor.stride() else torch().empty_like(tensor).copy_(wanted)

    def _account_for(
        self, exit: Event, recorded: Any, arrays: Any, compared: set[str], nones: set[str], owner: _Frame
    ) -> None:
        """An inner layer may give None for an output that nothing needs, as for attention's weights."""
        self.ledger.note_seen(exit, has_compared=bool(compared))
        has_partners = next(paired(recorded, arrays), None) is not None
        fault = None if has_partners else mismatch(owner.name, recorded, arrays)
        if fault or compared or not recorded:
            self._findings.add(fault or error_of(owner.name, Noise(), 0))
        for label in recorded:
            if label not in compared and not fault and not (label in nones and self._stack):
                self.ledger.note_gap(exit, unpaired_text(label, recorded, arrays, "pair them with labels="))

    def _note_caches(self, groups: Groups, owner: _Frame) -> None:
        """Remember who put each tensor into a cache of transformers, which has a list of `layers`."""
        args, kwargs = groups
        for argument in (*args, *kwargs.values()):
            layers = getattr(argument, "__dict__", {}).get("layers")
            for layer in layers if type(layers) is list else ():
                for tensor in filter(torch().is_tensor, getattr(layer, "__dict__", {}).values()):
                    self._cached_by.setdefault(id(tensor), (tensor, owner.name))

    def _cache_owner(self, results: Any, steps: Steps, otherwise: str) -> str:
        for step in steps:
            if isinstance(results, Mapping):
                results = results.get(step)
            elif isinstance(results, list | tuple):
                results = results[step] if isinstance(step, int) and step < len(results) else None
            else:
                results = getattr(results, str(step), None)
        if id(results) in self._cached_by:
            return self._cached_by[id(results)][1]
        return otherwise
