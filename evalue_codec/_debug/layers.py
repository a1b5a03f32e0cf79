"""`compare_layers`: finding the layer at fault, in one forward pass for each call."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from .._codec.registry import Registry
from .._format.errors import DecodeError
from .._format.limits import Limits
from .._helpers.public import public
from .._sources.base import Indexed
from .._storage.locations import File, StorageOptions
from .calls import why_incomplete
from .intercepting import require_module
from .layer_pass import LayerPass, Setting
from .layer_records import Call, calls_in
from .layer_report import Findings, LayerReport
from .ledger import other_names_gap
from .noise import stated_bits
from .places import Places
from .replay import opened_capture, read_inputs


@public
def compare_layers(
    model: Any,
    file: File,
    names: Mapping[str, str] | Callable[[str], str] | None = None,
    *,
    labels: Mapping[str, str] | None = None,
    precision: Any = None,
    mask: Any = None,
    unfinished: bool = False,
    limits: Limits | None = None,
    registry: Registry | None = None,
    storage_options: StorageOptions = None,
) -> LayerReport:
    """Run captured calls on a model, and measure each layer's own error, apart from what it inherits.

    Args:
        model: A torch module. It may have another dtype, device or implementation than the captured one.
        file: What `capture` wrote with `layers`.
        names: For a port, from recorded names to the model's. A key also renames the layers below it.
        labels: From the recorded names of a layer's tensors to the model's, as in `{"logits": "scores"}`.
        precision: What the model computes in, if that is coarser than its dtypes show: a dtype, "tf32",
            "int8", or the signal-to-noise ratio in dB that rounding stays above.
        mask: True at the places that count, by batch and token or by any first dims; or the path of such a
            tensor in a call, as in "kwargs.padding". By default, it is the call's `attention_mask`.
        unfinished, limits, registry, storage_options: As for `Reader`.

    Raises:
        DecodeError: The file holds no whole call with layers.
        ValueError: The model has other names for all layers; or `names`, `labels` or `mask` fits nothing.

    >>> import copy, torch
    >>> model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.ReLU(), torch.nn.Linear(8, 2))
    >>> with ev.capture(model, "ref.ev", layers=True):
    ...     output = model(torch.randn(4, 8))
    >>> other = copy.deepcopy(model).bfloat16()
    >>> other[1] = torch.nn.Tanh()
    >>> report = ev.compare_layers(other, "ref.ev")
    >>> report.verdict, report.suspect
    ('differs', '1')
    """
    require_module(model, "compare_layers")
    comparison = _Comparison(model, names or {}, labels or {}, stated_bits(precision), mask, registry)
    with opened_capture(file, unfinished, limits, storage_options) as records:
        for call in calls_in(records):
            comparison.add(call, records, limits)
        if not records.is_finished:
            comparison.findings.leave_out("", "the capture is unfinished, so calls may be missing; finish it")
    return comparison.report()


class _Comparison:
    """What is known after some of a capture's calls."""

    def __init__(
        self,
        model: Any,
        names: Any,
        labels: Mapping[str, str],
        bits: float,
        mask: Any,
        registry: Registry | None,
    ) -> None:
        self.findings = Findings()
        self._model = model
        self._mask = mask
        self._is_mask_used = False
        self._has_whole_call = False
        self._rename: Callable[[str], str] = names if callable(names) else functools.partial(_renamed, names)
        self._unused_names = set() if callable(names) else set(names) - {""}
        self._unused_labels = set(labels)
        self._unseen: set[str] = set()
        self._names: dict[str, str] = {}
        self._modules: dict[str, Any] = {}
        self._setting = Setting(self._modules, self._names, labels, bits, registry)

    def add(self, call: Call, records: Indexed, limits: Limits | None) -> None:
        self._meet(call)
        root = call.events[0].layer
        recorded = None if call.record is None else records.lazy(call.record, read_sparse=True)
        self._has_whole_call |= recorded is not None and "error" not in recorded
        lacks_root = "" if root in self._modules else "the model lacks this module; map it with names="
        if reason := why_incomplete(recorded, "args", "kwargs") or lacks_root:
            self.findings.leave_out(self._names[root], reason)
            self._unseen |= {event.layer for event in call.events}
            return
        assert call.record is not None and recorded is not None
        if reason := why_incomplete(recorded, "output", "after"):
            self.findings.leave_out(self._names[root], reason)
        options: dict[str, Any] = {"framework": "torch", "limits": limits, "registry": self._setting.registry}
        inputs = read_inputs(records, call.record, self._model, casts=True, **options)
        places = Places(recorded, self._mask)
        one = LayerPass(self._setting, call, places, self.findings)
        one.run(inputs, recorded)
        self._is_mask_used |= places.is_used
        self._unseen |= one.ledger.unseen_layers()
        for layer, gap in one.ledger.gaps():
            self.findings.leave_out(self._names[layer], gap)

    def report(self) -> LayerReport:
        if not self._has_whole_call:
            raise DecodeError("the file holds no whole call with layers; capture it with layers=True", 0)
        self._refuse_unused_options()
        lacking = [name for name in self._names if name not in self._modules]
        used = set(self._modules.values())
        spare = [name for name, module in self._model.named_modules() if module not in used]
        if spare and len(lacking) == len(self._names) - 1 > 0:
            raise ValueError(
                f"the model has none of the recorded layers, such as {lacking[0]!r}; give names="
            )
        for layer, gap in other_names_gap(
            lacking, len(self._names) - 1, spare, "map them with names="
        ).items():
            self.findings.leave_out(layer, gap)
        return self.findings.report([name for name in self._names if name in self._unseen])

    def _meet(self, call: Call) -> None:
        for event in call.events:
            self._unused_labels -= event.tensors.keys()
            if event.layer not in self._names:
                self._unused_names -= set(_starts_of(event.layer))
                self._names[event.layer] = event.layer and self._rename(event.layer)
                if (module := _submodule(self._model, self._names[event.layer])) is not None:
                    self._modules[event.layer] = module

    def _refuse_unused_options(self) -> None:
        if self._unused_names:
            known = ", ".join(list(filter(None, self._names))[:5])
            raise ValueError(
                f"names= has {min(self._unused_names)!r}, and the recorded layers are such as {known}"
            )
        if self._unused_labels:
            raise ValueError(f"labels= has {min(self._unused_labels)!r}, which no recorded tensor has")
        if self._mask is not None and self.findings.errors and not self._is_mask_used:
            raise ValueError("the mask fits the first dims of no tensor")


def _submodule(model: Any, name: str) -> Any:
    """Find a submodule by its dotted name, or None. `get_submodule` would do, but TorchScript refuses it."""
    module = model
    for part in name.split(".") if name else ():
        module = getattr(module, part, None)
    return module if hasattr(module, "named_modules") else None


def _starts_of(name: str) -> list[str]:
    """A layer's name and those of the layers round it, longest first."""
    parts = name.split(".")
    return [".".join(parts[:count]) for count in range(len(parts), -1, -1)]


def _renamed(names: Mapping[str, str], name: str) -> str:
    start = next((start for start in _starts_of(name) if start in names), None)
    if start is None:
        return name
    return ".".join(filter(None, [names[start], name.removeprefix(start).removeprefix(".")]))
