"""Standing between a torch module and its callers, and finding the tensors that pass."""

import contextlib
import copy
import dataclasses
import functools
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from types import FrameType
from typing import Any

from .._format.paths import Steps
from .._helpers.extras import require

Around = Callable[[Callable[..., Any], tuple[Any, ...], dict[str, Any]], Any]
"""Is given the module's own call and its arguments, and returns the output."""


def torch() -> Any:
    return require("torch", "capturing a model's calls")


def require_module(value: Any, function: str) -> None:
    if not isinstance(value, torch().nn.Module):
        raise TypeError(
            f"{function} takes a torch module, not a {type(value).__name__}; call that from the forward of a "
            "module of your own. `replay` takes any function"
        )


@contextlib.contextmanager
def intercepted(arounds: Mapping[Any, Around]) -> Iterator[None]:
    """In the block, each module's calls go through its function, outside all of its hooks.

    Hooks would change results: torch's transformer layers leave their fused kernels when they see one.
    """
    installed: list[_Interceptor] = []
    try:
        for module, around in arounds.items():
            installed.append(_Interceptor(module, around))
            installed[-1].install()
        yield
        _remove(installed)
    except BaseException:  # which may have come in the middle of removing them
        _remove(installed)
        raise


def _remove(installed: list["_Interceptor"]) -> None:
    for interceptor in installed:
        interceptor.remove()


class _Interceptor:
    def __init__(self, module: Any, around: Around) -> None:
        self._module = module
        self._name = _call_attribute(module)
        self._own = vars(module).get(self._name)
        self._inner = getattr(module, self._name)
        # The compiler would trace into the writing of a file.
        self._around: Around | None = (
            torch().compiler.disable(around, recursive=False) if _may_be_compiling() else around
        )

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        called = _module_called_by(sys._getframe(1))
        if called is not None and called is not self._module:  # a shallow copy, which has taken this along
            return _plain_call(called)(called, *args, **kwargs)
        # Gradient checkpointing calls modules again during the backward pass, and breaks those calls off.
        if (around := self._around) is None or _is_in_backward_pass():
            return self._inner(*args, **kwargs)
        return around(self._inner, args, kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of the module is called as if nothing stood in between."""
        return functools.partial, (_plain_call(self._module), self._module)

    def install(self) -> None:
        vars(self._module)[self._name] = self

    def remove(self) -> None:
        """Stop intercepting. If another interceptor wraps this one, it stays and lets calls through."""
        self._around = None
        while isinstance(top := vars(self._module).get(self._name), _Interceptor) and top._around is None:
            if top._own is None:
                del vars(self._module)[self._name]
            else:
                vars(self._module)[self._name] = top._own


# torch has no public way to do the next five things. tests/test_private_names.py fails if one of them moves.


def _call_attribute(module: Any) -> str:
    """The attribute through which `module(...)` reaches its hooks and `forward`."""
    return "_call_impl" if getattr(module, "_compiled_call_impl", None) is None else "_compiled_call_impl"


def _plain_call(module: Any) -> Callable[..., Any]:
    """The function that calls a module of this class with nothing in between."""
    call: Callable[..., Any] = getattr(type(module), _call_attribute(None))
    return call


def _may_be_compiling() -> bool:
    return "torch._dynamo" in sys.modules


def _is_in_backward_pass() -> bool:
    return bool(torch()._C._current_graph_task_id() != -1)


def changes_of(tensor: Any) -> int:
    """How often a tensor has been changed in place."""
    return int(tensor._version)


def _module_called_by(frame: FrameType) -> Any:
    """The module whose `__call__` that frame is, or None. An attribute of an instance is given no `self`."""
    return frame.f_locals["self"] if frame.f_code is torch().nn.Module.__call__.__code__ else None


def is_in_forward_of(module: Any) -> bool:
    """Whether this thread is inside the module's `forward`."""
    frames = (
        frame for frame, _ in traceback.walk_stack(sys._getframe()) if frame.f_code.co_name == "forward"
    )
    return any(frame.f_locals.get("self") is module for frame in frames)


def parts_of(value: Any) -> Mapping[Any, Any] | None:
    """What a plain container or a dataclass holds. Any other object, such as a cache, is not looked into."""
    if isinstance(value, tuple | list):
        return dict(enumerate(value))
    if isinstance(value, Mapping):
        return value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return None


def tensors_in(value: Any, steps: Steps = ()) -> Iterator[tuple[Steps, Any]]:
    """The dense torch tensors that have data."""
    library = torch()
    if isinstance(value, library.Tensor):
        is_plain = type(value).__torch_dispatch__ is library.Tensor.__torch_dispatch__
        if (
            is_plain
            and value.layout is library.strided
            and not (value.is_nested or value.is_meta or value.is_quantized)
        ):
            yield steps, value
    elif len(steps) < 8:  # it may contain itself
        for step, part in (parts_of(value) or {}).items():
            yield from tensors_in(part, (*steps, step))


def output_groups(output: Any) -> tuple[Any, ...]:
    """Wrap an output so that a lone tensor has the label that it would have in a tuple."""
    return ([output] if torch().is_tensor(output) else output,)


def labelled_tensors(groups: tuple[Any, ...]) -> dict[str, tuple[Steps, Any]]:
    """Label the tensors in `(args, kwargs)` or `output_groups`, as "0" or "mask", and give their paths."""
    return {".".join(map(str, steps[1:])): (steps, tensor) for steps, tensor in tensors_in(groups)}


def none_labels(groups: tuple[Any, ...]) -> set[str]:
    """The labels at which an output has None, where it might have had a tensor."""
    return {str(step) for step, part in (parts_of(groups[0]) or {}).items() if part is None}


def part_at(value: Any, steps: Steps) -> Any:
    return functools.reduce(lambda whole, step: (parts_of(whole) or {})[step], steps, value)


def with_part(value: Any, steps: Steps, part: Any) -> Any:
    """`value` with `part` at a path. The containers on the way are copies, of the same classes."""
    if not steps:
        return part
    inner = with_part(part_at(value, steps[:1]), steps[1:], part)
    if isinstance(value, tuple):
        items = (*value[: steps[0]], inner, *value[steps[0] + 1 :])
        return tuple.__new__(type(value), items) if hasattr(value, "_make") else type(value)(items)
    changed = (
        dict(value) if isinstance(value, Mapping) and not hasattr(value, "__setitem__") else copy.copy(value)
    )
    if isinstance(changed, list | Mapping):
        changed[steps[0]] = inner  # type: ignore[index]
    else:
        object.__setattr__(changed, steps[0], inner)
    return changed


def cast(tensor: Any, dtype: Any) -> Any:
    """A mask holds its dtype's lowest number, which in a narrower dtype would round to an infinity."""
    result = tensor.to(dtype)
    if result is tensor or not (tensor.is_floating_point() and dtype.is_floating_point and tensor.numel()):
        return result
    if tensor.element_size() == 1 or tensor.min() > (floor := torch().finfo(tensor.dtype).min / 2):
        return result
    return result.masked_fill_((tensor <= floor) & tensor.isfinite(), torch().finfo(dtype).min)
