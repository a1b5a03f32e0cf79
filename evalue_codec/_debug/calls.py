"""A call as a record: its inputs, and whatever else it takes to make the same call again."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

from .._codec.registry import Registry
from .._compare.differences import differences
from .._compare.rules import Rules
from .._format.errors import EncodeError
from .._format.paths import Steps, format_path
from .._frames.round_trip import as_loaded
from .._values.tree import is_leaf, walk
from .intercepting import part_at, parts_of, tensors_in, torch, with_part

Record = dict[str, Any]


def is_call(record: Any) -> bool:
    return isinstance(record, dict) and {"args", "kwargs", "output"} <= record.keys()


def error_text(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".encode(errors="backslashreplace").decode()


def storable(parts: Record, registry: Registry | None, *, copy: bool = False) -> Record:
    """`parts` as they would be loaded. What cannot be encoded becomes None, and is listed in "left_out"."""
    left_out: list[tuple[Steps, str]] = []
    while True:
        try:
            stored: Record = as_loaded(parts, registry, copy=copy)
            return stored | {"left_out": left_out} if left_out else stored
        except EncodeError as error:
            steps = _reachable(parts, error.steps)
            if not steps or steps in dict(left_out):
                raise
            left_out.append((steps, error.reason))
            parts = with_part(parts, steps, None)


def left_out_text(record: Record) -> str:
    return "; ".join(f"{format_path(steps)} ({reason})" for steps, reason in record["left_out"])


def why_incomplete(record: Record | None, *parts: str) -> str:
    """Say what keeps those parts of a call's record from being compared, and how to mend that; or give ""."""
    if record is None or "error" in record:
        ending = "did not end" if record is None else f"raised {record['error'][:80]}"
        return f"a call {ending}; capture again without it"
    lacking = [(steps, reason) for steps, reason in record.get("left_out", ()) if steps[0] in parts]
    if not lacking:
        return ""
    advice = "register its type, or do without it, and capture again"
    return f"capture could not store {left_out_text({'left_out': lacking})}; {advice}"


def changed_arguments(inputs: Record, before: Record, output: Any, registry: Registry | None) -> Record:
    """The objects that a call has changed and not returned, such as a cache, under "after".

    `before` is the call's record. A tensor that is changed in place is only a way to save memory.
    """
    returned = {id(output), *map(id, (parts_of(output) or {}).values())}
    after = []
    for group in ("args", "kwargs"):
        for step, argument in (parts_of(inputs[group]) or {}).items():
            old = before[group][step]
            if not is_leaf(old) and id(argument) not in returned:
                new = storable({"it": argument}, registry)["it"]
                after += [((group, step), new)] if any(differences(old, new, Rules())) else []
    return {"after": after} if after else {}


def outcome_of(output: Any, inputs: Record, recorded: Record, registry: Registry | None) -> Record:
    """What a call that was made again has given, in the terms of its record."""
    outcome = {"output": storable({"output": output}, registry)["output"]}
    if "after" in recorded:
        now = ((steps, part_at(inputs, steps)) for steps, _ in recorded["after"])
        outcome["after"] = [(steps, storable({"it": value}, registry)["it"]) for steps, value in now]
    return outcome


def _reachable(value: Any, steps: Steps) -> Steps:
    """Cut a path where it leaves plain containers, or goes too deep for them to be stored."""
    for depth, step in enumerate(steps):
        if depth == 8 or step not in (inside := parts_of(value) or {}):
            return steps[:depth]
        value = inside[step]
    return steps


def describe_call(module: Any, args: Any, kwargs: Any, registry: Registry | None) -> Record:
    """A copy of the inputs, since `forward` may change them. The other keys are there only where needed."""
    inputs = {"args": args, "kwargs": kwargs}
    record = storable(inputs, registry, copy=True)
    tensors = dict(tensors_in(inputs))
    # torch picks other kernels when it needs gradients, and those give other last bits.
    is_training = torch().is_grad_enabled() and any(
        parameter.requires_grad for parameter in module.parameters()
    )
    needy = [steps for steps, tensor in tensors.items() if tensor.requires_grad and torch().is_grad_enabled()]
    conditions = {
        "classes": _classes_in(inputs, record),
        "grad": is_training or bool(needy),
        "needs_grad": not is_training and needy,
        "same": list(_repeats(tensors)),
        "autocast": autocast_dtypes(),
    }
    return record | {key: condition for key, condition in conditions.items() if condition}


def autocast_dtypes() -> dict[str, str]:
    devices = (device for device in ("cpu", "cuda", "mps", "xpu") if torch().is_autocast_enabled(device))
    return {device: str(torch().get_autocast_dtype(device)).removeprefix("torch.") for device in devices}


def _repeats(tensors: dict[Steps, Any]) -> Iterator[tuple[Steps, Steps]]:
    """Attention takes another kernel when its query is its key. A large tensor stays one by itself."""
    first_uses: dict[int, Steps] = {}
    for steps, tensor in tensors.items():
        if first_uses.setdefault(id(tensor), steps) != steps and tensor.nbytes < 4096:
            yield steps, first_uses[id(tensor)]


def inputs_of(record: Record, *, has_torch_tensors: bool = True) -> Record:
    """The "args" and "kwargs" of a call, as they were. A keyword that was left out gets its default."""
    inputs = {"args": record["args"], "kwargs": dict(record["kwargs"])}
    for steps in record.get("needs_grad") or () if has_torch_tensors else ():
        with torch().enable_grad():  # a copy, since a leaf cannot be changed in place
            inputs = with_part(inputs, steps, part_at(inputs, steps).requires_grad_().clone())
    for steps, first in record.get("same", ()):
        inputs = with_part(inputs, steps, part_at(inputs, first))
    for steps, module_name, class_name in record.get("classes", ()):
        inputs = with_part(inputs, steps, _as_class(part_at(inputs, steps), module_name, class_name))
    for steps, _ in record.get("left_out", ()):
        if len(steps) == 2 and steps[0] == "kwargs":
            inputs["kwargs"].pop(steps[1], None)
    return inputs


def call_again(
    function: Callable[..., Any], record: Record, inputs: Record, *, has_torch_tensors: bool = True
) -> Any:
    """Make a call under the conditions that its record gives."""
    with _conditions(record) if has_torch_tensors else contextlib.nullcontext():
        return function(*inputs["args"], **inputs["kwargs"])


@contextlib.contextmanager
def _conditions(record: Record) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        stack.enter_context(torch().set_grad_enabled(bool(record.get("grad"))))
        for device, name in record.get("autocast", {}).items():
            dtypes = {"float16": torch().float16, "bfloat16": torch().bfloat16}
            stack.enter_context(torch().autocast(device, dtypes.get(name)))
        if "random" in record:
            stack.enter_context(torch().random.fork_rng(devices=[]))
            torch().set_rng_state(torch().frombuffer(bytearray(record["random"]), dtype=torch().uint8))
        yield


# A ModelOutput is stored as a dict and a namedtuple as a tuple, but `forward` may need their attributes.
# So a record lists where its inputs had such classes, and only `call_again` acts on that list.


def _classes_in(value: Any, stored: Any) -> list[tuple[Steps, str, str]]:
    """List the path, module and name of each class that replay can restore, innermost first."""
    kinds = [
        (steps, type(node)) for steps, (kept, node) in walk(stored, value) if isinstance(kept, dict | tuple)
    ]
    return [
        (steps, kind.__module__, kind.__qualname__) for steps, kind in kinds[::-1] if _is_restorable(kind)
    ]


def _is_restorable(kind: Any) -> bool:
    model_output = getattr(sys.modules.get("transformers.utils.generic"), "ModelOutput", ())
    return isinstance(kind, type) and (
        issubclass(kind, model_output) or (issubclass(kind, tuple) and hasattr(kind, "_fields"))
    )


def _as_class(value: Any, module_name: str, class_name: str) -> Any:
    """The names come from a file: nothing is imported for them, and only these two kinds are built."""
    kind: Any = sys.modules.get(module_name)
    for name in class_name.split("."):
        kind = getattr(kind, "__dict__", {}).get(name)
    if not _is_restorable(kind):
        return value
    return tuple.__new__(kind, value) if issubclass(kind, tuple) else kind(**value)
