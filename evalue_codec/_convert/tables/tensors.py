"""The columns that hold tensors: ours, Arrow's own two types, and Ray's."""

import json
import math
import pickletools
import re
from typing import Any, NamedTuple

import numpy as np

from ..._format.dtypes import DTYPES, Array, numpy_dtype
from ..._format.errors import UserError
from . import arrow
from .arrays import cut, flattened, is_list
from .plans import Plan, is_native

_RAYS_FIXED = ("ray.data.arrow_tensor", "ray.data.arrow_tensor_v2")
_VARIABLE = ("arrow.variable_shape_tensor", "ray.data.arrow_variable_shaped_tensor")
_PICKLED_SHAPE = re.compile(
    r"PROTO|FRAME|MARK|MEMOIZE|BINPUT|BININT[12]?|(EMPTY_)?(TUPLE[123]?|LIST)|APPENDS?|STOP"
)


class Form(NamedTuple):
    """How a column's rows become tensors."""

    shape: list[int] | None = None  # unless each row has its own
    permutation: list[int] | None = None  # where each dim belongs, as opposed to how it lies
    code: int | None = None  # the dtype, if the column may hold only its bytes


def form_of(field: Any) -> Form | None:
    """What another program's extension type says, if it is one for tensors."""
    metadata = field.metadata or {}
    name = getattr(field.type, "extension_name", None) or metadata.get(b"ARROW:extension:name", b"").decode()
    if name == "arrow.fixed_shape_tensor":
        return Form(field.type.shape, field.type.permutation)
    if name not in (*_RAYS_FIXED, *_VARIABLE):
        return None
    serialize = getattr(field.type, "__arrow_ext_serialize__", None)
    details = serialize() if serialize else metadata.get(b"ARROW:extension:metadata", b"")
    if name in _RAYS_FIXED:
        return Form(_rays_shape(details))
    # pyarrow knows Arrow's type, but shows its permutation only in its name.
    found = re.search(r'permutation"?[=:] *(\[[0-9, ]*\])', f"{field.type} {details.decode('latin-1')}")
    return Form(None, json.loads(found[1]) if found else None)


def planned_form(kind: Any, plan: Plan) -> Form | None:
    """What our own plan says, as long as the column is still of the type that it was written with."""
    code = plan.get("dtype")
    shape = plan.get("shape")
    if code not in DTYPES or getattr(kind, "permutation", None) or getattr(kind, "shape", shape) != shape:
        return None
    element = arrow().from_numpy_dtype(numpy_dtype(code) if is_native(code) else np.uint8)
    storage = getattr(kind, "storage_type", kind)
    if arrow().types.is_struct(storage):
        has_parts = [field.name for field in storage] == ["data", "shape"]
        is_ours = has_parts and is_list(storage[0].type) and storage[0].type.value_type == element
        return Form(None, None, code) if is_ours else None
    if not is_list(storage):
        return Form([], None, code) if storage == element and shape == [] else None
    if plan.get("kind") == "vector":
        return Form([-1], None, code) if storage.value_type == element else None
    if shape is None or storage.value_type != element:
        return None
    has_its_size = getattr(storage, "list_size", None) in (None, math.prod(shape))
    return Form(shape, None, code) if has_its_size else None


def tensors_of(array: Any, form: Form) -> list[Array]:
    """A tensor for each row of an array that has no null."""
    storage = getattr(array, "storage", array)
    if arrow().types.is_struct(storage.type):
        data = storage.field("data")
        shapes = storage.field("shape").to_pylist()
    elif is_list(storage.type):
        data = storage
        shapes = [form.shape] * len(array)
    else:
        return [np.asarray(number) for number in _numbers(storage)]
    items, bounds = flattened(data)
    rows = cut(_numbers(items), bounds)
    if form.code is not None:
        rows = [row.view(numpy_dtype(form.code)) for row in rows]
    tensors = [row.reshape(shape) for row, shape in zip(rows, shapes, strict=True)]
    return [tensor.transpose(form.permutation) for tensor in tensors] if form.permutation else tensors


def _numbers(array: Any) -> Any:
    if array.null_count:
        raise UserError("a tensor has null elements, which no array can hold")
    return array.to_numpy(zero_copy_only=False)


def _rays_shape(details: bytes) -> list[int]:
    """Ray writes JSON, or a pickle. That is only read here, and never run."""
    if not details.startswith(b"\x80"):
        return list(json.loads(details))
    steps = [(operation.name, argument) for operation, argument, _ in pickletools.genops(details)]
    if not all(_PICKLED_SHAPE.fullmatch(name) for name, _ in steps):
        raise UserError("the shape of a tensor column of Ray's is a pickle of more than numbers")
    return [int(argument or 0) for name, argument in steps if name.startswith("BININT")]
