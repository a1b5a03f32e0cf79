"""Nodes for tensors: the framework, the dtype, and jaxtyping's shapes. jaxtyping itself is never imported."""

import ast
import functools
import itertools
import re
import sys
import types
import typing
from collections.abc import Callable
from typing import Any, get_args, get_origin

import numpy as np

from ..._format.dtypes import code_of, dtype_name
from ..classes import is_jax_array, is_torch_tensor
from ..sparse_tensor import SparseTensor
from .compiler import Compiler
from .nodes import ABSENT, Node, Tensor

_ARITHMETIC = (
    ast.Expression,
    ast.BinOp,
    ast.UnaryOp,
    ast.operator,
    ast.unaryop,
    ast.Name,
    ast.Load,
    ast.Constant,
)


def node_for(kind: Any, annotation: Any, compiler: Compiler) -> Node | None:
    if hasattr(kind, "dim_str") and hasattr(kind, "array_type"):
        return _jaxtyping(kind, compiler)
    if kind is np.ndarray:
        shape, dtype = (*get_args(compiler.substituted(annotation)), Any, Any)[:2]
        accepts = _numpy_dtypes(dtype)
        dims = _numpy_dims(shape)
        name = "ndarray" if accepts is None and dims is None else _numpy_name(dtype, dims)
        return Tensor(name, kind, _to_numpy, accepts, dims, -1)
    if type(kind).__name__ == "tensortype":  # such as `torch.FloatTensor`, which in annotations means any
        kind = sys.modules["torch"].Tensor
    convert = _converter(kind)
    return None if convert is None else Tensor(kind.__name__, kind, convert, None, None, -1)


def _converter(kind: Any) -> Callable[[Any], Any] | None:
    """What gives a decoded tensor of any framework as that class, and ABSENT for any other value."""
    if kind is Any:
        return _any_tensor
    for module, name, convert in (
        ("numpy", "ndarray", _to_numpy),
        ("torch", "Tensor", _to_torch),
        ("jax", "Array", _to_jax),
    ):
        if getattr(sys.modules.get(module), name, None) is kind:
            return convert
    return None


def _any_tensor(value: Any) -> Any:
    is_tensor = isinstance(value, np.ndarray) or is_torch_tensor(value) or is_jax_array(value)
    return value if is_tensor else ABSENT


def _to_numpy(value: Any) -> Any:
    if is_torch_tensor(value):
        from ..._integrations.torch import to_numpy

        array = to_numpy(value)
        return ABSENT if array is None else array
    if is_jax_array(value):
        return np.array(value)
    return value if isinstance(value, np.ndarray) else ABSENT


def _to_torch(value: Any) -> Any:
    from ..._integrations.torch import to_torch

    if is_torch_tensor(value) or isinstance(value, SparseTensor):
        return value if is_torch_tensor(value) else value.to_torch()
    array = _to_numpy(value)
    return ABSENT if array is ABSENT or code_of(array.dtype) is None else to_torch(array)


def _to_jax(value: Any) -> Any:
    from ..._integrations.jax import wrap

    if is_jax_array(value):
        return value
    array = _to_numpy(value)
    code = None if array is ABSENT else code_of(array.dtype)
    return ABSENT if code is None else wrap(array, code)


def _scalar_types(annotation: Any) -> list[Any]:
    """List the scalar types that `np.dtype[...]`, or a union of those, allows."""
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if origin in (typing.Union, types.UnionType, np.dtype):
        return [kind for argument in arguments for kind in _scalar_types(argument)]
    if annotation in (Any, np.dtype) or isinstance(annotation, typing.TypeVar):
        return [object]
    kind = origin or annotation
    if isinstance(kind, type) and issubclass(kind, np.generic):
        return [kind]
    if isinstance(kind, type) and issubclass(kind, np.dtype):
        return [kind.type]
    raise TypeError(f"cannot check an array of {annotation!r}; use a numpy type, such as np.float32")


def _numpy_dtypes(annotation: Any) -> Any:
    kinds = _scalar_types(annotation)
    # Without a mark, text and bytes come back as StringDType and as objects.
    stored_as = {"T": (np.str_, np.character, str), "O": (np.bytes_, np.character, np.object_)}

    def accepts(dtype: Any) -> bool:
        if dtype.kind in stored_as:
            return any(kind in (*stored_as[dtype.kind], np.generic) for kind in kinds)
        return any(np.issubdtype(dtype, kind) for kind in kinds if kind is not str)

    return None if object in kinds else accepts


def _numpy_dims(shape: Any) -> list[Any] | None:
    sizes = get_args(shape)
    if get_origin(shape) is not tuple or sizes[1:] == (...,):
        return None
    return [get_args(size)[0] if get_origin(size) is typing.Literal else None for size in sizes]


def _numpy_name(dtype: Any, dims: list[Any] | None) -> str:
    sizes = ",".join("_" if dim is None else str(dim) for dim in dims or ())
    shape = "" if dims is None else f"[{sizes}]"
    kinds = " or ".join("any" if kind is object else kind.__name__ for kind in _scalar_types(dtype))
    return f"ndarray of {kinds}{shape}"


def _jaxtyping(kind: Any, compiler: Compiler) -> Node:
    array_type = get_origin(kind.array_type) or kind.array_type
    if not (convert := _converter(array_type)):
        raise TypeError(f"cannot check {kind.__name__}; use np.ndarray, torch.Tensor or jax.Array")
    words = [word.rpartition("=")[2] for word in kind.dim_str.split()]
    variadic = next((at for at, word in enumerate(words) if re.match(r"[#_]*\*|\.\.\.", word)), -1)
    dims = [_dim(word, compiler.dim_names) for word in words]
    accepts = functools.partial(_is_among, kind.dtypes) if isinstance(kind.dtypes, tuple | list) else None
    return Tensor(kind.__name__, array_type, convert, accepts, dims, variadic)


def _is_among(names: Any, dtype: Any) -> bool:
    name = dtype_name(dtype) if isinstance(dtype, np.dtype) else str(dtype).removeprefix("torch.")
    return any(one.match(name) if isinstance(one, re.Pattern) else one == name for one in names)


def _dim(word: str, bound: set[str]) -> Any:
    """One word of a shape: `3`, `batch`, `*batch`, `#batch` (or 1), `_`, `...`, or arithmetic on earlier
    names.
    """
    name = word.lstrip("#*_")
    marks = word[: len(word) - len(name)]
    if "_" in marks or word == "...":
        return None
    if name.isidentifier():
        bound.add(name)
    if "*" in marks:
        return functools.partial(_broadcasts if "#" in marks else _binds, f"*{name}")
    if "#" not in marks and (name.isdigit() or name.isidentifier()):
        return int(name) if name.isdigit() else name
    equals = functools.partial(_binds, name) if name.isidentifier() else _expression(name, bound)
    return (lambda size, sizes: size == 1 or equals(size, sizes)) if "#" in marks else equals


def _binds(name: str, size: Any, sizes: dict[str, Any]) -> bool:
    return bool(sizes.setdefault(name, size) == size)


def _broadcasts(name: str, shape: Any, sizes: dict[str, Any]) -> bool:
    pairs = itertools.zip_longest(shape[::-1], sizes.get(name, ())[::-1], fillvalue=1)
    widest = [{mine, theirs} - {1} or {1} for mine, theirs in pairs][::-1]
    if any(len(dim) > 1 for dim in widest):
        return False
    sizes[name] = tuple(dim.pop() for dim in widest)
    return True


def _is_arithmetic(text: str, names: set[str]) -> bool:
    try:
        parts = ast.walk(ast.parse(text, mode="eval"))
    except SyntaxError:
        return False
    return all(
        isinstance(part, _ARITHMETIC) and getattr(part, "id", None) in (None, *names) for part in parts
    )


def _expression(text: str, bound: set[str]) -> Callable[[int, dict[str, Any]], bool]:
    if not _is_arithmetic(text, bound):
        raise TypeError(
            f"cannot check the dim {text!r}: only arithmetic on the names of earlier dims is known"
        )
    code = compile(text, "<shape>", "eval")

    def equals(size: int, sizes: dict[str, Any]) -> bool:
        try:
            return bool(eval(code, {"__builtins__": {}}, sizes) == size)
        except (NameError, ArithmeticError):  # the tensor that was to bind the name was None
            return False

    return equals
