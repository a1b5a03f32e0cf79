"""Finds the layer at fault, in one forward pass for each call.

At each layer, the tensors that go in and come out are compared with the recorded ones, and the recorded ones
are handed on. So a layer shows only its own error, and an error in its inputs belongs to its caller's code.
"""

import collections
import functools
import math
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from .._codec.registry import Registry
from .._files.lazy import TensorRef
from .._files.locations import File, StorageOptions
from .._format.errors import DecodeError
from .._format.layout import describe
from .._format.limits import Limits
from .._format.paths import Steps
from .._helpers.public import public
from .._values.arrays import as_array
from .calls import autocast_dtypes, call_again
from .intercepting import cast, intercepted, labelled_tensors, output_groups, torch, with_part
from .layer_records import Call, Event, calls_in
from .layer_report import LayerError, LayerReport, error_of, merged
from .noise import EXACT_BITS, Noise, expected_snr, is_whole, noise_between, precision_of
from .replay import opened_capture, read_inputs


@public
def compare_layers(
    model: Any,
    file: File,
    names: Mapping[str, str] | Callable[[str], str] | None = None,
    *,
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
        unfinished, limits, registry, storage_options: As for `Reader`.

    Raises:
        DecodeError: The file holds no whole call with layers.
        ValueError: The model called none of the recorded layers.

    >>> import copy, torch
    >>> model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.ReLU(), torch.nn.Linear(8, 2))
    >>> with ev.capture(model, "ref.ev", layers=True):
    ...     output = model(torch.randn(4, 8))
    >>> other = copy.deepcopy(model).bfloat16()
    >>> other[1] = torch.nn.Tanh()
    >>> ev.compare_layers(other, "ref.ev").suspect
    '1'
    """
    rename = names if callable(names) else functools.partial(_renamed, names or {})
    errors: dict[str, LayerError] = {}
    recorded: dict[str, str] = {}
    options: dict[str, Any] = {"framework": "torch", "limits": limits, "registry": registry}
    with opened_capture(file, unfinished, limits, storage_options) as records:
        for call in calls_in(records):
            if call.record is not None and "error" not in records.lazy(call.record):
                recorded |= {event.layer: event.layer and rename(event.layer) for event in call.events}
                _Pass(model, call, recorded, errors).run(
                    read_inputs(records, call.record, model, casts=True, **options)
                )
    if not recorded:
        raise DecodeError("the file holds no whole call with layers; capture it with layers=True", 0)
    missing = [name for name, own in recorded.items() if _module_at(model, own)[1] not in errors]
    if len(missing) == len(recorded) - 1 > 0:
        raise ValueError(
            f"the model called none of the recorded layers, such as {missing[0]!r}; map them with names="
        )
    return LayerReport(list(errors.values()), missing)


def _renamed(names: Mapping[str, str], name: str) -> str:
    parts = name.split(".")
    for count in range(len(parts), -1, -1):
        if (start := ".".join(parts[:count])) in names:
            return ".".join(filter(None, [names[start], *parts[count:]]))
    return name


def _module_at(model: Any, name: str) -> tuple[Any, str | None]:
    try:
        return model.get_submodule(name), name
    except AttributeError:
        return None, None


class _Frame:
    """A layer that is running. `bits` is the precision of the coarsest dtype that it works with."""

    def __init__(self, name: str, module: Any, tensors: list[Any]) -> None:
        dtypes = {tensor.dtype for tensor in (*module.parameters(), *tensors) if tensor.is_floating_point()}
        dtypes |= {getattr(torch(), name) for name in autocast_dtypes().values()}
        self.name, self.bits = (
            name,
            min((-math.log2(torch().finfo(dtype).eps) for dtype in dtypes), default=EXACT_BITS),
        )


class _Pass:
    def __init__(self, model: Any, call: Call, names: dict[str, str], errors: dict[str, LayerError]) -> None:
        self._model, self._names, self._errors = model, names, errors
        self._events, self._turns = {event.key: event for event in call.events}, collections.Counter[str]()
        self._stack: list[_Frame] = []
        self._thread = threading.get_ident()

    def run(self, record: dict[str, Any]) -> None:
        modules = {name: _module_at(self._model, own)[0] for name, own in self._names.items()}
        arounds = {
            module: functools.partial(self._layer, name, module)
            for name, module in modules.items()
            if module is not None
        }
        # Grad mode is as recorded, since it picks kernels. What it saves would keep every layer's tensors
        # alive.
        with intercepted(arounds), torch().autograd.graph.saved_tensors_hooks(lambda _: None, lambda _: None):
            call_again(self._model, record)

    def _layer(self, name: str, module: Any, run: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        turn = self._turns[name]
        if threading.get_ident() != self._thread or (name, turn, "outputs") not in self._events:
            return run(*args, **kwargs)
        self._turns[name] += 1
        frame = _Frame(
            self._names[name], module, [tensor for _, tensor in labelled_tensors((args, kwargs)).values()]
        )
        entry, swaps = self._events[name, turn, "inputs"], list[Any]()
        frame.bits = min([frame.bits, *(precision_of(tensor.dtype) for tensor in entry.tensors.values())])
        if self._stack:
            (args, kwargs), swaps = self._settle(entry, (args, kwargs), self._stack[-1])
        self._stack.append(frame)
        try:
            output = run(*args, **kwargs)
        finally:
            self._stack.pop()
        for original, substitute, version in swaps:  # the caller may count on a change in place
            if substitute._version != version:
                original.copy_(substitute)
        if self._stack:
            self._stack[-1].bits = min(self._stack[-1].bits, frame.bits)
        (settled,), _ = self._settle(self._events[name, turn, "outputs"], output_groups(output), frame)
        return settled[0] if torch().is_tensor(output) else settled

    def _settle(self, event: Event, groups: tuple[Any, ...], owner: _Frame) -> tuple[Any, list[Any]]:
        """Note how the tensors differ from the recorded ones, and put those in their place."""
        live, substitutes, swaps = labelled_tensors(groups), {}, []
        pairs = list(_paired(event.tensors, live))
        if event.side == "outputs":
            self._note(error_of(owner.name, Noise(), 0, _mismatch(event.tensors, live, pairs)))
        for stored, steps, tensor in pairs:
            if id(tensor) not in substitutes:
                substitutes[id(tensor)] = substitute = self._compare(stored, tensor, owner)
                swaps += [(tensor, substitute, substitute._version)] if substitute is not tensor else []
            if substitutes[id(tensor)] is not tensor:
                groups = with_part(groups, steps, substitutes[id(tensor)])
        return groups, swaps

    def _compare(self, stored: TensorRef, tensor: Any, owner: _Frame) -> Any:
        from .._integrations.torch import to_torch

        recorded, found = np.asarray(stored), as_array(tensor)
        noise = noise_between(recorded, found)
        bits = min(owner.bits, precision_of(recorded.dtype), precision_of(found.dtype))
        self._note(error_of(owner.name, noise, expected_snr(bits, recorded.dtype)))
        if noise == Noise():
            return tensor
        with torch().inference_mode(False):  # in which torch would not count changes
            wanted = cast(to_torch(recorded), tensor.dtype).to(tensor.device)
            if wanted.equal(tensor):
                return tensor
            return wanted if wanted.stride() == tensor.stride() else torch().empty_like(tensor).copy_(wanted)

    def _note(self, error: LayerError) -> None:
        self._errors[error.name] = merged(self._errors.get(error.name), error)


def _paired(
    recorded: dict[str, TensorRef], live: dict[str, tuple[Steps, Any]]
) -> Iterator[tuple[TensorRef, Steps, Any]]:
    """Pair recorded and live tensors by label.

    The rest go by order, where one side gives them by position and the other by name.
    """

    def fits(label: str, other: str) -> bool:
        stored, tensor = recorded[label], live[other][1]
        is_fraction = tensor.is_floating_point() or tensor.is_complex()
        return stored.shape == tuple(tensor.shape) and is_whole(stored.dtype) != is_fraction

    spare = [label for label in live if label not in recorded]
    for label, stored in recorded.items():
        others = (
            [label] if label in live else [one for one in spare if one[:1].isdigit() != label[:1].isdigit()]
        )
        if (other := next((other for other in others if fits(label, other)), None)) is not None:
            spare = [one for one in spare if one != other]
            yield stored, *live[other]


def _mismatch(recorded: dict[str, TensorRef], live: dict[str, tuple[Steps, Any]], pairs: list[Any]) -> str:
    """A further output, such as the weights that one kind of attention gives, is no fault.

    No output in common is.
    """
    if pairs or not recorded or not live:
        return ""
    stored, (_, tensor) = next(iter(recorded.values())), next(iter(live.values()))
    found = describe(str(tensor.dtype).removeprefix("torch."), tensor.shape)
    return f"gives {found}, not {describe(stored.dtype.name, stored.shape)}"
