"""What an ExecuTorch model takes and gives, and values fitted to that.

Fields are those of its program.fbs.
"""

import json
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .._format.dtypes import DTYPES, Array, code_of, dtype_name, same_elements
from .._format.errors import UserError
from .._format.layout import TensorSpec, is_valid_shape, tensor_text
from .._format.paths import Steps, format_path
from .._format.text import brief
from .._lazy.references import TensorRef, spec_of
from .._values.arrays import widened
from .._values.tree import branches, leaves
from ._flatbuffers import Table
from .fitting import laid_out

NUMBERS = {2: "Int64", 3: "Bool", 4: "Float64"}  # by their place in the union KernelTypes
_TENSOR = 5

Lose = Callable[[str], None]


class Slot(TensorRef):
    """A tensor of the model's. If it is dynamic, its shape is the largest that it may have."""

    def __init__(self, spec: TensorSpec, is_dynamic: bool = False) -> None:
        super().__init__(spec, None)
        self.is_dynamic = is_dynamic


class Method(NamedTuple):
    """The signature of one of a model's methods.

    `inputs` is `(args, kwargs)`. Its leaves and those of `output` are Slots, and the numbers that export
    fixed.
    """

    name: str
    inputs: Any
    output: Any
    program: Any

    def fit_inputs(self, record: Any, lose: Lose, *, keeps_shapes: bool = True) -> dict[Steps, Any]:
        """The inputs in the model's order, dtypes and layouts.

        `record` is a captured call, or its arguments. Unless the output `keeps_shapes`, the user is told
        of each that a runner cannot take from the model.
        """
        is_call = isinstance(record, dict) and {"args", "kwargs"} <= record.keys()
        readings: list[Any] = [(record, {}), ((), record), ((record,), {})]
        if is_call:
            readings = [(record["args"], record["kwargs"])]
        pairs = _paired(
            self.inputs, readings, "input", lose, by_order=not (is_call and _has_keys(self.inputs))
        )
        fitted = {}
        for steps, (slot, given) in pairs.items():
            name = f"input {format_path(steps[1:])}"
            fitted[steps[1:]] = found = _fitted(slot, given, name, lose)
            if not keeps_shapes and isinstance(slot, Slot) and found.shape != slot.shape:
                text = (
                    f"{name} is smaller than the model's {spec_of(slot)}; a raw runner must be told its shape"
                )
                warnings.warn(text, stacklevel=1)
        return fitted

    def fit_output(self, output: Any, lose: Lose) -> list[Any]:
        pairs = _paired(self.output, [output], "output", lose, by_order=True)
        return [_fitted(*pair, format_path(("output", *steps)), lose) for steps, pair in pairs.items()]


def read_method(program: Any, name: str = "forward") -> Method:
    """The method of that name, or else the first, as ExecuTorch's runner takes."""
    plans = Table(program).tables(1)
    plan = next((plan for plan in plans if plan.text(0) == name), plans[0])
    values = plan.tables(2)
    structure = plan.table(1)
    inputs, outputs = ([_slot(values[at]) for at in plan.array(field, "<i4")] for field in (3, 4))
    arguments = _unflattened(structure.text(0), inputs)
    output = _unflattened(structure.text(1), outputs)
    return Method(plan.text(0), arguments or (inputs, {}), outputs if output is None else output, program)


def spec_in(tensor: Table, sizes: int, order: int) -> TensorSpec:
    """Read a tensor's dtype, shape and dim order from a table whose first field is the dtype."""
    code = tensor.number(0, "Int8")
    shape = tuple(tensor.array(sizes, "<i4").tolist())
    axes = tuple(tensor.array(order).tolist())
    if code not in DTYPES:
        raise UserError(f"it has a tensor of ExecuTorch's ScalarType {code}, which has no equivalent here")
    if not is_valid_shape(shape, DTYPES[code].size) or sorted(axes) not in ([], [*range(len(shape))]):
        raise ValueError("a tensor has a bad shape or dim order")
    return TensorSpec(code, shape, axes if list(axes) != sorted(axes) else None)


def _slot(value: Table) -> Any:
    if (kind := value.number(0, "Uint8")) == _TENSOR:
        return Slot(spec_in(value.table(1), 2, 3), bool(value.table(1).number(8, "Int8")))
    return value.table(1).number(0, NUMBERS[kind]) if kind in NUMBERS else None


def _unflattened(structure: str, slots: list[Any]) -> Any:
    """`structure` is what torch's `treespec_dumps` gives. It is of no use where export has added outputs."""

    def build(node: dict[str, Any], take: Iterator[Any]) -> Any:
        if node["type"] is None:
            return next(take, None)
        items = [build(child, take) for child in node["children_spec"]]
        keys = _keys(node["context"])
        if keys is not None and len(keys) == len(items):
            return dict(zip(keys, items, strict=True))
        return items if node["type"] == "builtins.list" else tuple(items)

    if not structure.startswith("["):
        return None
    root = json.loads(structure)[1]
    return build(root, iter(slots)) if len(list(leaves(build(root, iter(()))))) == len(slots) else None


def _keys(context: Any) -> list[Any] | None:
    keys = json.loads(context) if isinstance(context, str) and context.startswith("[") else None
    return keys if keys is not None and all(isinstance(key, str | int) for key in keys) else None


def _paired(
    wanted: Any, readings: list[Any], noun: str, lose: Lose, *, by_order: bool
) -> dict[Steps, tuple[Any, Any]]:
    """Each leaf of `wanted` with its value: from a reading of the same structure, or else in order.

    A captured call's order is that of `forward`, and a model's keywords are in the order of its export.
    """
    slots = dict(leaves(wanted))
    for reading in readings:
        given = dict(leaves(reading))
        unused = {steps: leaf for steps, leaf in given.items() if steps not in slots and leaf is not None}
        if slots.keys() <= given.keys() and not any(isinstance(leaf, np.ndarray) for leaf in unused.values()):
            if unused:
                lose(f"{_names(unused, noun)}, which the model has no {noun} for")
            return {steps: (slot, given[steps]) for steps, slot in slots.items()}
    given = dict(leaves(readings[0]))
    is_unclear = _has_keys(wanted) and (_has_keys(readings[0]) or not (by_order or len(slots) == 1))
    if len(given) != len(slots) or is_unclear:
        names = [_names(side, noun) for side in (slots, given)]
        raise UserError(f"the model's {noun}s are {names[0]}, and the record has {names[1]}")
    if _has_keys(readings[0]) and len(slots) > 1:
        raise UserError(
            f"the model's {noun}s have no names, so {_names(given, noun)} cannot be matched to them; "
            "give them as a tuple in the model's order, or export the model with these names"
        )
    return dict(zip(slots, zip(slots.values(), given.values(), strict=True), strict=True))


def _has_keys(value: Any) -> bool:
    inside = branches(value) or {}
    return any(isinstance(step, str) or _has_keys(item) for step, item in inside.items())


def _names(found: dict[Steps, Any], noun: str) -> str:
    return ", ".join(format_path(steps[noun == "input" :]) for steps in list(found)[:12]) or "none"


def _fitted(slot: Any, given: Any, name: str, lose: Lose) -> Any:
    if isinstance(slot, Slot):
        return _fitted_tensor(slot, given, name, lose)
    if slot is None and not isinstance(given, np.ndarray):  # export also gives text no slot
        return None
    number = given.item() if isinstance(given, np.generic) else given
    if slot is None or not isinstance(number, int | float) or type(slot)(number) != number:
        raise UserError(f"{name} must be of type {type(slot).__name__}, not {brief(given)}")
    if number != slot:
        raise UserError(f"{name} is {number}, but the model was exported for {slot}; export it again")
    return type(slot)(number)


def _fitted_tensor(slot: Slot, given: Any, name: str, lose: Lose) -> Array:
    spec = spec_of(slot)
    if (
        not isinstance(given, np.ndarray | np.generic | int | float)
        or code_of((array := np.asarray(given)).dtype) is None
    ):
        raise UserError(f"{name} must be a tensor, {spec}, not {brief(given)}")
    is_within = array.ndim == slot.ndim and all(map(int.__le__, array.shape, slot.shape))
    if array.shape != slot.shape and not (slot.is_dynamic and is_within):
        found = tensor_text(dtype_name(array.dtype), array.shape)
        wanted = f"at most {spec}" if slot.is_dynamic else spec
        raise UserError(f"{name} must be {wanted}, not {found}")
    with warnings.catch_warnings(action="ignore"):
        cast = array if array.dtype == slot.dtype else widened(array).astype(slot.dtype)
    if cast is not array and not same_elements(widened(cast), widened(array)):
        lose(f"the values of {name} ({dtype_name(array.dtype)} becomes {DTYPES[spec.code].name})")
    return laid_out(cast, spec.order)  # type: ignore[no-any-return]
