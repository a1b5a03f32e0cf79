"""The state of a torch optimizer: checked against its parameters, and sharded as they are."""

import functools
import sys
from collections.abc import Mapping
from typing import Any

from .._codec.classes import is_subclass
from .._convert.checkpoint import PARAMETERS
from .._format.paths import Steps
from .._lazy.references import TensorRef, reference_to, spec_of
from .._lazy.sharded import ShardedRef
from .._paths.selecting import Part
from .._values.tree import branches, leaves
from . import targets
from .context import Context
from .ordering import OrderError, Saved, stored_order
from .shards import is_sharded

_PASS_IT = "pass the optimizer itself"

# What torch's own optimizers keep for each element of a parameter. A subclass may keep other tensors too.
_MOMENTS = frozenset({
    "acc_delta", "ax", "exp_avg", "exp_avg_sq", "exp_inf", "grad_avg", "max_exp_avg_sq", "momentum_buffer",
    "prev", "square_avg", "step_size", "sum", "variance",
})  # fmt: skip
_FACTORS = ("row_var", "col_var")  # of Adafactor, which have the size 1 along one axis


def is_optimizer(value: object) -> bool:
    return is_subclass(type(value), "torch.optim", "Optimizer")


def is_partitioned(optimizer: object) -> bool:
    """Whether each rank has the state of only some parameters, which its inner optimizer `optim` keeps."""
    return is_subclass(type(optimizer), "torch.distributed.optim", "ZeroRedundancyOptimizer")


def is_optimizer_state(value: object) -> bool:
    """Whether a value, live or stored, has the form of an optimizer's state dict."""
    entries = branches(value)
    return entries is not None and "state" in entries and "param_groups" in entries


def parameters_of(optimizer: Any) -> list[Any]:
    return [parameter for group in getattr(optimizer, "param_groups", ()) for parameter in group["params"]]


def own_partition(optimizer: Any) -> dict[str, Any]:
    """The state dict of a partitioned optimizer, with the state of this rank's parameters only.

    Its own `state_dict` works only once all the state has been sent to one rank.
    """
    import torch

    kept = optimizer.optim.state
    parameters = enumerate(parameters_of(optimizer))
    state = {number: kept[parameter] for number, parameter in parameters if kept.get(parameter)}
    return {"state": state, "param_groups": torch.optim.Optimizer.state_dict(optimizer)["param_groups"]}


def numbers_in(groups: object) -> list[int] | None:
    """The numbers by which a state dict's `param_groups` list the parameters, or None if they do not."""
    if not isinstance(groups, list) or not all(isinstance(group, Mapping) for group in groups):
        return None
    numbers = [number for group in groups for number in group.get("params", [None])]
    return numbers if all(type(number) is int for number in numbers) else None


def stored_tensors(stored: object) -> dict[Steps, TensorRef]:
    found = ((steps, reference_to(leaf)) for steps, leaf in leaves(stored))
    return {steps: leaf for steps, leaf in found if isinstance(leaf, TensorRef)}


class OptimizerState:
    """Pairs a stored state with an optimizer's parameters, and reports what does not fit.

    A state of an unusual form, or with other numbers of parameters, is left for the optimizer to judge.
    """

    def __init__(self, optimizer: Any, part: Part, context: Context) -> None:
        self._optimizer = optimizer
        self._part = part
        self._context = context
        self._parameters = parameters_of(optimizer)
        self._order = list(range(len(self._parameters)))
        self._positions: dict[int, int] = {}  # of the parameters, by their stored numbers
        self._tensors = _tensors_by_number(part.stored)
        if self._parameters and is_optimizer_state(part.stored):
            self._pair()

    @property
    def is_usual(self) -> bool:
        """Whether the stored state has only the keys that torch's own optimizers have."""
        return set(branches(self._part.stored) or ()) - {PARAMETERS} == {"state", "param_groups"}

    @property
    def is_paired(self) -> bool:
        return bool(self._positions)

    def stand_ins(self) -> dict[Steps, Any]:
        """What goes in place of some stored parts: a DTensor to fill, or None for another rank's state."""
        found: dict[Steps, Any] = {}
        own = self._own_parameters()
        for number, at in self._positions.items():
            parameter = self._parameters[at]
            for steps, stored in self._tensors.get(number, {}).items():
                if fault := self._shape_fault(parameter, steps, stored):
                    self._context.mismatches.add((*self._part.steps, "state", number, *steps), fault)
                elif id(parameter) not in own:
                    found["state", number] = None
                elif is_sharded(parameter) and stored.ndim:
                    found["state", number, *steps] = self._sharded_for(parameter, steps, stored)
        return found

    def load(self, state: Any) -> None:
        if is_partitioned(self._optimizer):  # which keeps the old state of a parameter that has no new one
            self._optimizer.optim.state.clear()
        self._optimizer.load_state_dict(self._rearranged(state))

    def _rearranged(self, state: Any) -> Any:
        """The state that was read, with the parameters numbered in this optimizer's order."""
        if not isinstance(state, dict):
            return state
        state = {key: item for key, item in state.items() if key != PARAMETERS}
        if self._order == sorted(self._order):
            return state
        state["state"] = {self._positions.get(key, key): item for key, item in state["state"].items()}
        start = 0
        for group in state["param_groups"]:
            positions = range(start, start + len(group["params"]))
            group["params"] = list(positions)
            if "param_names" in group:
                group["param_names"] = [group["param_names"][self._order[at] - start] for at in positions]
            start = positions.stop
        return state

    def _pair(self) -> None:
        groups = self._read("param_groups")
        own = self._optimizer.param_groups
        if (numbers := numbers_in(groups)) is None or _sizes(groups) != _sizes(own):
            return
        origins = list(map(self._context.origins.of, self._parameters))
        try:
            self._order = stored_order(own, self._saved(groups, numbers), origins)
            self._require_movable()
        except OrderError as error:
            self._context.mismatches.add(self._part.steps, str(error))
        else:
            self._positions = {numbers[stored]: at for at, stored in enumerate(self._order)}

    def _saved(self, groups: list[Any], numbers: list[int]) -> Saved:
        entries = branches(self._part.stored) or {}
        paths = self._read(PARAMETERS) if PARAMETERS in entries else []
        states = branches(entries["state"]) or {}
        return Saved(
            groups,
            self._context.origins.as_loaded(paths, self._context.stored.root),
            {at for at, number in enumerate(numbers) if branches(states.get(number))},
            functools.partial(self._fits, numbers),
        )

    def _fits(self, numbers: list[int], at: int, stored_at: int) -> bool:
        """Whether the parameter at one position has the shape for the stored state at another."""
        tensors = self._tensors.get(numbers[stored_at], {})
        return not any(self._shape_fault(self._parameters[at], *pair) for pair in tensors.items())

    def _require_movable(self) -> None:
        """Raise if the order has changed, and some of the state does not belong to a single parameter."""
        is_flat = is_subclass(type(self._optimizer), "torch.optim", "LBFGS")
        if self._order != sorted(self._order) and (is_flat or not self.is_usual):
            raise OrderError("its parameters were saved in another order, on which its state depends")

    def _read(self, key: str) -> Any:
        return self._context.stored.read(self._context.stored.inside(self._part, (key,)))

    def _own_parameters(self) -> set[int]:
        inner = self._optimizer.optim if is_partitioned(self._optimizer) else self._optimizer
        return set(map(id, parameters_of(inner) if is_optimizer(inner) else self._parameters))

    def _present(self, parameter: Any, steps: Steps) -> Any:
        """What the optimizer now keeps at a path within a parameter's state, or None."""
        found = self._optimizer.state.get(parameter)
        for step in steps:
            found = (branches(found) or {}).get(step)
        return found

    def _shape_fault(self, parameter: Any, steps: Steps, stored: TensorRef) -> str | None:
        """Say why a stored tensor cannot be part of this parameter's state, or return None."""
        shape = tuple(parameter.shape)
        if not stored.ndim or stored.shape == shape:
            return None
        present = getattr(self._present(parameter, steps), "shape", None)
        if present is not None and tuple(present) == stored.shape:
            return None
        fault = f"it is {spec_of(stored)}, and its parameter has the shape {list(shape)}"
        if is_sharded(parameter):
            return f"{fault}, so its sharding is unknown"
        if present is not None and tuple(present) == shape:
            return None if steps[-1] == "step" else fault
        if not _extends_one_of_torchs(self._optimizer):
            return None
        if steps[-1] in _FACTORS:
            is_factor = stored.ndim == len(shape) and all(map(_is_size_or_one, stored.shape, shape))
            return None if is_factor else fault
        return fault if steps[-1] in _MOMENTS else None

    def _sharded_for(self, parameter: Any, steps: Steps, stored: TensorRef) -> Any:
        """The DTensor that the optimizer has there, or a new one on the parameter's device."""
        import torch

        present = self._present(parameter, steps)
        if is_sharded(present) and tuple(present.shape) == stored.shape:
            return present
        return torch.empty_like(parameter, dtype=targets.torch_dtype(stored), requires_grad=False)


def state_dict_fault(state: Mapping[str, Any], part: Part, context: Context) -> str | None:
    """Say why an optimizer's state dict cannot be the target in place of the optimizer, or return None."""
    if not is_optimizer_state(part.stored):
        return None
    tensors = [one for steps, one in stored_tensors(part.stored).items() if steps[0] == "state" and one.ndim]
    if tensors and not state["state"] and _is_sharding(tensors, context.fillings.tensors):
        return f"this state dict is empty, so it does not say how its tensors are sharded; {_PASS_IT}"
    if tensors and numbers_in(state["param_groups"]) and context.origins.is_any_reordered():
        return f"it lists its parameters by position, and the model's are stored in another order; {_PASS_IT}"
    return None


def _is_sharding(stored: list[TensorRef], loading: list[Any]) -> bool:
    """Whether the model is sharded. If it is not being loaded, it is assumed to be as it was saved."""
    if loading:
        return any(map(is_sharded, loading))
    was_sharded = any(isinstance(tensor, ShardedRef) and len(tensor.chunks) > 1 for tensor in stored)
    distributed = sys.modules.get("torch.distributed")
    return was_sharded and distributed is not None and distributed.is_initialized()


def _tensors_by_number(stored: object) -> dict[Any, dict[Steps, TensorRef]]:
    """The tensors in each parameter's stored state, by their paths within that state."""
    found: dict[Any, dict[Steps, TensorRef]] = {}
    for steps, tensor in stored_tensors(stored).items():
        if len(steps) > 2 and steps[0] == "state":
            found.setdefault(steps[1], {})[steps[2:]] = tensor
    return found


def _sizes(groups: list[Any]) -> list[int]:
    return [len(group["params"]) for group in groups]


def _is_size_or_one(size: int, whole: int) -> bool:
    return size in (1, whole)


def _extends_one_of_torchs(optimizer: Any) -> bool:
    """Whether it is, wraps or derives from an algorithm in `torch.optim`, whose moments are known."""
    while is_optimizer(inner := vars(optimizer).get("optim") or vars(optimizer).get("optimizer")):
        optimizer = inner
    homes = {kind.__module__ for kind in type(optimizer).__mro__} - {"torch.optim", "torch.optim.optimizer"}
    return any(home.startswith("torch.optim.") for home in homes)
