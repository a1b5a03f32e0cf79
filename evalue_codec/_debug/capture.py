"""Records the calls of a torch module, and runs them again."""

import contextlib
import dataclasses
import sys
import threading
from collections.abc import Iterator
from typing import Any, Literal

from .._codec.registry import Registry
from .._files.locations import File, StorageOptions, local_path
from .._files.reader import warn_unfinished
from .._files.seeking_reader import SeekingReader
from .._files.sources import open_seekable
from .._files.writer import Writer
from .._format.errors import DecodeError
from .._format.limits import Limits
from .._format.paths import Steps
from .._helpers.extras import require
from .._helpers.public import public
from .._records.decoder import RecordDecoder
from .._records.encoder import Compress
from .._records.round_trip import as_loaded
from .._values.tree import walk
from .diff import Difference, diff, make_tolerance


@public
@contextlib.contextmanager
def capture(
    module: Any,
    file: File,
    mode: Literal["x", "w", "a"] = "w",
    *,
    compress: Compress = None,
    registry: Registry | None = None,
    storage_options: StorageOptions = None,
) -> Iterator[None]:
    """Write a record for each call of `module` in the block: `{"args", "kwargs", "output"}`.

    The inputs are as they were before `forward` could change them. A call that raises has None as its
    output, and an "error". The file is finished even if the block raises.
    """
    hooks = module.register_forward_pre_hook, module.register_forward_hook
    writer = Writer(file, mode, compress=compress, registry=registry, storage_options=storage_options)
    try:
        recorder = _Recorder(writer, registry)
        with (
            contextlib.closing(recorder),
            hooks[0](recorder.before, prepend=True, with_kwargs=True),
            hooks[1](recorder.after_success),
            hooks[1](recorder.after_any, always_call=True),
        ):
            yield
        writer.close()
    except BaseException:
        writer.close()
        raise


class _Recorder:
    """torch's hooks are not told of an exception: it shows as `after_any` without `after_success`."""

    def __init__(self, writer: Writer, registry: Registry | None) -> None:
        self._writer, self._registry = writer, registry
        self._open_calls: dict[int, list[dict[str, Any]]] = {}  # a stack for each thread

    def before(self, module: Any, args: Any, kwargs: Any) -> None:
        self._stack().append(record := {})  # first, since `after_any` also runs if this raises
        inputs = {"args": args, "kwargs": kwargs}
        record.update(as_loaded(inputs, self._registry, copy=True))
        if classes := _classes_in(inputs, record):
            record["classes"] = classes
        # torch picks other kernels when it needs gradients, and those give other last bits.
        if _torch().is_grad_enabled() and any(parameter.requires_grad for parameter in module.parameters()):
            record["grad"] = True

    def after_success(self, module: Any, args: Any, output: Any) -> None:
        record = self._stack()[-1]
        finished = record | {"output": output}
        record.clear()
        self._write(finished)

    def after_any(self, module: Any, args: Any, output: Any) -> None:
        if self._stack():
            self._write_failed(self._stack().pop())

    def close(self) -> None:
        """Write the calls that KeyboardInterrupt, which skips the hooks, left open."""
        while self._stack():
            self._write_failed(self._stack().pop())

    def _write_failed(self, record: dict[str, Any]) -> None:
        if record:
            self._write(record | {"output": None, "error": _describe(sys.exception())})

    def _write(self, record: dict[str, Any]) -> None:
        self._writer.write(record)
        self._writer.flush()  # the next call may crash the process

    def _stack(self) -> list[dict[str, Any]]:
        return self._open_calls.setdefault(threading.get_ident(), [])


@public
def replay(
    module: Any,
    file: File,
    *,
    rtol: float = 0,
    atol: float = 0,
    limits: Limits | None = None,
    registry: Registry | None = None,
    storage_options: StorageOptions = None,
) -> list[Difference]:
    """Call `module` with each recorded input, and return how its outputs differ from the recorded ones.

    The first side of a difference is the recording. Inputs go to the device of the module's parameters.
    Grad mode is as it was recorded; training mode and random seeds are the caller's to set.
    """
    make_tolerance(rtol, atol)
    found = []
    decoder = RecordDecoder(framework="torch", limits=limits, registry=registry, device=_device_of(module))
    with contextlib.closing(open_seekable(file, storage_options)) as source:
        records = SeekingReader(source, decoder)
        if not records.directory.finished:
            warn_unfinished(local_path(file), 3)
        for number, record in enumerate(records):
            if not isinstance(record, dict) or not {"args", "kwargs", "output"} <= record.keys():
                raise DecodeError(f"record {number} is not a call that `capture` wrote", 0)
            recorded = {key: record[key] for key in ("output", "error") if key in record}
            changes = diff(recorded, _call(module, record), rtol=rtol, atol=atol, registry=registry)
            found += [dataclasses.replace(change, record=number) for change in changes]
    return found


def _device_of(module: Any) -> Any:
    """Where inputs must be moved, if anywhere."""
    parameter = next(module.parameters(), None)
    return None if parameter is None or parameter.device.type in ("cpu", "meta") else parameter.device


def _call(module: Any, record: dict[str, Any]) -> dict[str, Any]:
    for steps, module_name, class_name in record.get("classes", ()):
        record = _restore_class(record, steps, module_name, class_name)
    try:
        with _torch().set_grad_enabled(bool(record.get("grad"))):
            return {"output": module(*record["args"], **record["kwargs"])}
    except Exception as error:
        return {"output": None, "error": _describe(error)}


def _torch() -> Any:
    return require("torch", "capture and replay")


def _describe(error: BaseException | None) -> str:
    return f"{type(error).__name__}: {error}".encode(errors="backslashreplace").decode()


# A ModelOutput is stored as a dict and a namedtuple as a tuple, but `forward` may need their attributes.
# So a record lists where its inputs had such classes, and only `replay` acts on that list.


def _classes_in(value: Any, stored: Any) -> list[tuple[Steps, str, str]]:
    """Innermost first."""
    kinds = (
        (steps, type(node)) for steps, (kept, node) in walk(stored, value) if isinstance(kept, dict | tuple)
    )
    return [(steps, kind.__module__, kind.__qualname__) for steps, kind in kinds if _is_restorable(kind)][
        ::-1
    ]


def _is_restorable(kind: Any) -> bool:
    model_output = getattr(sys.modules.get("transformers.utils.generic"), "ModelOutput", ())
    return isinstance(kind, type) and (
        issubclass(kind, model_output) or (issubclass(kind, tuple) and hasattr(kind, "_fields"))
    )


def _restore_class(value: Any, steps: Steps, module_name: str, class_name: str) -> Any:
    if steps:
        items = dict(value) if isinstance(value, dict) else list(value)
        items[steps[0]] = _restore_class(value[steps[0]], steps[1:], module_name, class_name)
        return type(value)(items)
    # The names come from a file: nothing is imported for them, and only these two kinds are built.
    kind: Any = sys.modules.get(module_name)
    for name in class_name.split("."):
        kind = getattr(kind, "__dict__", {}).get(name)
    if not _is_restorable(kind):
        return value
    return tuple.__new__(kind, value) if issubclass(kind, tuple) else kind(**value)
