"""Records the calls of a torch module, and of its layers."""

import contextlib
import fnmatch
import functools
import itertools
import threading
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from zlib_ng.zlib_ng import crc32

from .._codec.registry import Registry
from .._files.writer import Writer, close_unless_empty, write_out
from .._format.tensor_bytes import StoredTensor
from .._frames.encoder import Compress
from .._helpers.public import public
from .._sources.captures import CAPTURE
from .._storage.locations import File, StorageOptions
from .._values.arrays import as_array
from .calls import Record, changed_arguments, describe_call, error_text, left_out_text, storable
from .intercepting import (
    intercepted,
    is_in_forward_of,
    labelled_tensors,
    none_labels,
    output_groups,
    require_module,
    torch,
)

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
    metadata: Mapping[str, Any] | None = None,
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
        file, mode, metadata, compress, registry, storage_options: As for `Writer`. The metadata also gets the
            key "ev.capture", by which the command knows the file.
        layers: True also records the tensors into and out of every submodule. Patterns such as
            `["encoder.layer.*"]` choose among the names of `named_modules()`. A submodule that is
            called directly, as `generate` calls an encoder, is then recorded as a call of its own.

    Raises:
        TypeError: It is no torch module.
        ValueError: A pattern matches no submodule.
        RuntimeError: The block has ended, and made no call that could be seen.

    >>> import torch
    >>> model = torch.nn.Linear(4, 2)
    >>> with ev.capture(model, "calls.ev"):
    ...     output = model(torch.ones(1, 4))
    >>> ev.replay(model, "calls.ev")
    []
    """
    require_module(module, "capture")
    chosen = _chosen_layers(module, layers)
    declared = {**(metadata or {}), CAPTURE: {"module": type(module).__name__}}
    writer = Writer(
        file, mode, metadata=declared, compress=compress, registry=registry, storage_options=storage_options
    )
    try:
        recorder = _Recorder(module, writer, registry, chosen)
        watched = _with_their_parents(module, chosen or {})
        arounds = {layer: functools.partial(recorder.around, name, layer) for name, layer in watched.items()}
        with intercepted(arounds):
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


def _with_their_parents(module: Any, chosen: dict[str, Any]) -> dict[str, Any]:
    """Any of those may be called directly, as `generate` calls an encoder."""
    parents = {name.rsplit(".", up)[0] for name in chosen for up in range(name.count(".") + 1)}
    return {name: layer for name, layer in module.named_modules() if not name or name in parents}


class _Written(NamedTuple):
    """Where a tensor is in the file, and what it was like then."""

    tensor: weakref.ref[Any]
    state: object
    record: int
    label: str


class _Call:
    """A call that is under way. It knows which tensors it has written, so that each is stored once."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.written: dict[int, _Written] = {}  # by the tensor's id


class _Recorder:
    def __init__(
        self, module: Any, writer: Writer, registry: Registry | None, chosen: dict[str, Any] | None
    ) -> None:
        self._module = module
        self._writer = writer
        self._registry = registry
        self._chosen = chosen
        self._numbers = itertools.count()
        self._local = threading.local()
        self._lock = threading.Lock()
        self._records = 0
        self._has_seen_a_layer = False
        self._left_out = ""

    def around(self, name: str, layer: Any, run: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """A submodule that is called from outside the module is a call of its own."""
        call = getattr(self._local, "call", None)
        if not name or (call is None and not is_in_forward_of(self._module)):
            return self._call(name, layer, run, args, kwargs)
        if call is None or name not in (self._chosen or ()):
            return run(*args, **kwargs)
        return self._layer(call, name, layer, run, args, kwargs)

    def _call(self, name: str, layer: Any, run: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        record = describe_call(layer, args, kwargs, self._registry) | ({"module": name} if name else {})
        random = torch().get_rng_state()
        outer = getattr(self._local, "call", None)
        call = self._local.call = _Call(next(self._numbers))
        try:
            if self._chosen is None:
                output = run(*args, **kwargs)
            else:
                record["call"] = call.number
                output = self._layer(call, name, layer, run, args, kwargs)
        except BaseException as error:
            self._finish(record, {"output": None, "error": error_text(error)}, random)
            raise
        finally:
            self._local.call = outer
        after = changed_arguments({"args": args, "kwargs": kwargs}, record, output, self._registry)
        self._finish(record, storable({"output": output}, self._registry) | after, random)
        return output

    def _layer(
        self, call: _Call, name: str, layer: Any, run: Callable[..., Any], args: Any, kwargs: Any
    ) -> Any:
        self._has_seen_a_layer |= bool(name)
        self._write_tensors(call, {"layer": name, "type": type(layer).__name__}, "inputs", (args, kwargs))
        output = None
        try:
            output = run(*args, **kwargs)
            return output
        finally:
            nones = sorted(none_labels(output_groups(output)))
            record = {"layer": name} | ({"none": nones} if nones else {})
            self._write_tensors(call, record, "outputs", output_groups(output))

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
                earlier = call.written.get(id(tensor))
                if earlier and earlier.tensor() is tensor and earlier.state == state:
                    stored[label] = self._records - earlier.record, earlier.label
                else:
                    stored[label] = tensor
                    call.written[id(tensor)] = _Written(weakref.ref(tensor), state, self._records, label)
            self._write({"call": call.number, **record, side: stored})

    def _write(self, record: Record) -> None:
        self._writer.write(record)
        self._records += 1


def _state_of(tensor: Any) -> Any:
    """Something that changes when the tensor does. torch's own count misses changes through `.data`."""
    pieces = StoredTensor(as_array(tensor)).pieces()
    checksum = functools.reduce(lambda crc, piece: crc32(piece, crc), pieces, 0)
    return checksum, tensor.dtype, tensor.shape, tensor.stride()
