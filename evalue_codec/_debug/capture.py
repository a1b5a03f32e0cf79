"""Records the calls of a torch module, and of its layers."""

import contextlib
import fnmatch
import functools
import itertools
import threading
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

from zlib_ng.zlib_ng import crc32

from .._codec.registry import Registry
from .._files.locations import File, StorageOptions
from .._files.writer import Writer, close_unless_empty, write_out
from .._format.tensor_bytes import StoredTensor
from .._helpers.public import public
from .._records.encoder import Compress
from .._values.arrays import as_array
from .calls import Record, describe_call, error_text, left_out_text, storable
from .intercepting import intercepted, labelled_tensors, output_groups, torch

_NO_CALL = (
    "capture saw no call, and wrote nothing: call module(...), not its forward, and not from compiled code"
)


@public
@contextlib.contextmanager
def capture(
    module: Any,
    file: File,
    mode: Literal["x", "w", "a"] = "w",
    *,
    layers: bool | str | Iterable[str] = False,
    compress: Compress = None,
    registry: Registry | None = None,
    storage_options: StorageOptions = None,
) -> Iterator[None]:
    """Record each call of a torch module inside a `with` block, for `replay` and `compare_layers`.

    A call's record is `{"args", "kwargs", "output"}`, with the inputs as they were before `forward` could
    change them. A call that raises has None as its output, and an "error". The module's results do not
    change. The file is finished even if the block raises, but with no call at all, an old file stays as it
    was. It warns if it had to leave a value out.

    Args:
        module: It must be called as `module(...)`, not through `forward`.
        file, mode, compress, registry, storage_options: As for `Writer`.
        layers: True also records the tensors into and out of every submodule. Patterns such as
            `["encoder.layer.*"]` choose among the names of `named_modules()`.

    Raises:
        ValueError: A pattern matches no submodule.
        RuntimeError: The block has ended, and made no call that could be seen.

    >>> import torch
    >>> model = torch.nn.Linear(4, 2)
    >>> with ev.capture(model, "calls.ev"):
    ...     output = model(torch.ones(1, 4))
    >>> ev.replay(model, "calls.ev")
    []
    """
    chosen = _chosen_layers(module, layers)
    writer = Writer(file, mode, compress=compress, registry=registry, storage_options=storage_options)
    try:
        recorder = _Recorder(module, writer, registry, has_layers=chosen is not None)
        arounds = {
            layer: functools.partial(recorder.layer, name, layer) for name, layer in (chosen or {}).items()
        }
        with intercepted({**arounds, module: recorder.call}):
            yield
        has_calls = close_unless_empty(writer)
    except BaseException:
        close_unless_empty(writer)
        raise
    if not has_calls:
        raise RuntimeError(_NO_CALL)
    for trouble in recorder.troubles(expects_layers=bool(chosen)):
        warnings.warn(trouble, stacklevel=3)


def _chosen_layers(module: Any, layers: bool | str | Iterable[str]) -> dict[str, Any] | None:
    found = {name: layer for name, layer in module.named_modules() if name}
    if isinstance(layers, bool | None):
        return found if layers else None
    patterns = [layers] if isinstance(layers, str) else list(layers)
    for pattern in patterns:
        if not fnmatch.filter(found, pattern):
            raise ValueError(
                f"no layer matches {pattern!r}; the names are such as {', '.join(list(found)[:5])}"
            )
    return {name: found[name] for name in found if any(fnmatch.fnmatchcase(name, one) for one in patterns)}


class _Call:
    """A call that is under way. It knows which tensors it has written, so that each is stored once."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.written: dict[int, tuple[weakref.ref[Any], Any, int, str]] = {}


class _Recorder:
    def __init__(self, module: Any, writer: Writer, registry: Registry | None, *, has_layers: bool) -> None:
        self._module, self._writer, self._registry, self._has_layers = module, writer, registry, has_layers
        self._numbers, self._local, self._lock = itertools.count(), threading.local(), threading.Lock()
        self._records, self._has_seen_a_layer, self._left_out = 0, False, ""

    def call(self, run: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        record, random = describe_call(self._module, args, kwargs, self._registry), torch().get_rng_state()
        outer, self._local.call = getattr(self._local, "call", None), _Call(next(self._numbers))
        try:
            if self._has_layers:
                record["call"] = self._local.call.number
                output = self.layer("", self._module, run, args, kwargs)
            else:
                output = run(*args, **kwargs)
        except BaseException as error:
            self._finish(record, {"output": None, "error": error_text(error)}, random)
            raise
        finally:
            self._local.call = outer
        self._finish(record, storable({"output": output}, self._registry), random)
        return output

    def layer(self, name: str, layer: Any, run: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if (call := getattr(self._local, "call", None)) is None:
            return run(*args, **kwargs)
        self._has_seen_a_layer |= bool(name)
        self._write_tensors(call, {"layer": name, "type": type(layer).__name__}, "inputs", (args, kwargs))
        output = None
        try:
            return (output := run(*args, **kwargs))
        finally:
            self._write_tensors(call, {"layer": name}, "outputs", output_groups(output))

    def troubles(self, *, expects_layers: bool) -> Iterator[str]:
        if expects_layers and not self._has_seen_a_layer:
            yield "capture saw no layer's call: compiled or fused code does not call its layers"
        if self._left_out:
            yield f"capture left out {self._left_out}"

    def _finish(self, record: Record, outcome: Record, random: Any) -> None:
        left_out = record.get("left_out", []) + outcome.get("left_out", [])
        record |= outcome | ({"left_out": left_out} if left_out else {})
        if left_out:
            self._left_out = left_out_text(record)
        if not random.equal(torch().get_rng_state()):
            record["random"] = random.numpy().tobytes()
        with self._lock:
            self._write(record)
        write_out(self._writer)  # the next call may crash the process

    def _write_tensors(self, call: _Call, record: Record, side: str, groups: tuple[Any, ...]) -> None:
        """Write a layer's tensors now, before anything changes them.

        A tensor that is already in the file is stored as (how many records back, its label there).
        """
        with self._lock:
            stored: dict[str, Any] = {}
            for label, (_, tensor) in labelled_tensors(groups).items():
                state = _state_of(tensor)
                same, old_state, number, old_label = call.written.get(id(tensor)) or (type(None), None, 0, "")
                if same() is tensor and old_state == state:
                    stored[label] = self._records - number, old_label
                else:
                    stored[label] = tensor
                    call.written[id(tensor)] = weakref.ref(tensor), state, self._records, label
            self._write({"call": call.number, **record, side: stored})

    def _write(self, record: Record) -> None:
        self._writer.write(record)
        self._records += 1


def _state_of(tensor: Any) -> Any:
    """Something that changes when the tensor does.

    torch counts changes, but not in inference mode, nor through `.data`.
    """
    if tensor.is_inference():
        pieces = StoredTensor(as_array(tensor)).pieces()
        return (
            functools.reduce(lambda crc, piece: crc32(piece, crc), pieces, 0),
            tensor.shape,
            tensor.stride(),
        )
    corners = tensor.detach()[tuple(slice(None, None, max(dim - 1, 1)) for dim in tensor.shape[:6])]
    return tensor._version, tensor.data_ptr(), tensor.shape, as_array(corners).tobytes()
