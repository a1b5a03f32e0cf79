"""Runs captured calls again."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .._codec.frameworks import Framework
from .._codec.registry import NO_NAMES, Registry
from .._compare.differences import Difference, differences
from .._compare.rules import Rules, make_rules
from .._format.dtypes import DTYPES
from .._format.errors import DecodeError
from .._format.limits import Limits
from .._format.paths import format_path
from .._frames.decoder import plain_decoder
from .._helpers.interrupts import SignalHandlers
from .._helpers.public import public
from .._lazy.references import TensorRef, spec_of
from .._paths.fields import FieldDecoder
from .._paths.wanted import Wanted
from .._sources.base import Indexed
from .._sources.captures import is_layer
from .._sources.opening import open_indexed, warn_of_writer
from .._sources.options import SourceOptions
from .._storage.locations import File, StorageOptions
from .._values.tree import leaves
from .calls import Record, call_again, error_text, inputs_of, is_call, outcome_of
from .intercepting import cast, torch


@public
def replay(
    module: Callable[..., Any],
    file: File,
    *,
    rtol: float = 0,
    atol: float = 0,
    ignore: str | Iterable[str] = (),
    framework: Framework = "torch",
    unfinished: bool = False,
    limits: Limits | None = None,
    registry: Registry | None = None,
    storage_options: StorageOptions = None,
) -> list[Difference]:
    """Make each captured call again, and return how the outputs differ from the recorded ones.

    The first side of a difference is the recording. Grad mode, autocast and the CPU's random numbers are as
    they were recorded. Training mode is yours to set. Whatever the capture left out is a difference.

    Args:
        module: A torch module, to whose device the inputs go; or any function, as for another runtime.
        file: What `capture` wrote.
        rtol, atol, ignore: As for `diff`. Where "dtype" is ignored, inputs are cast to the module's dtype.
        framework: What the inputs' tensors are given as.
        unfinished, limits, registry, storage_options: As for `Reader`.

    Raises:
        DecodeError: The file holds no call, or something else.
    """
    rules = make_rules(rtol, atol, ignore)
    found = []
    options: dict[str, Any] = {"framework": framework, "limits": limits, "registry": registry}
    with opened_capture(file, unfinished, limits, storage_options) as records:
        numbers = [number for number in range(len(records)) if not is_layer(records.lazy(number))]
        if not numbers:
            raise DecodeError(NO_CALL, 0)
        for number in numbers:
            record = read_inputs(records, number, module, casts="dtype" in rules.ignored, **options)
            keys = {"output"} | {"error"} & record.keys() | {"after"} & record.keys()
            recorded = _read_keys(records, number, keys, limits=limits, registry=NO_NAMES)
            changes = _replayed(module, record, recorded, rules, framework, registry)
            found += [dataclasses.replace(change, record=number) for change in changes]
    return found


NO_CALL = "the file holds no call, so nothing could be compared; capture sees only module(...)"


@contextlib.contextmanager
def opened_capture(
    file: File, unfinished: bool, limits: Limits | None, storage_options: StorageOptions
) -> Iterator[Indexed]:
    options = SourceOptions("ev", unfinished=unfinished, storage_options=storage_options)
    with contextlib.closing(open_indexed(file, plain_decoder(limits), options)) as records:
        for live in () if unfinished else records.unfinished_files():
            warn_of_writer(live, 5)
        yield records


def read_inputs(records: Indexed, number: int, module: Any, *, casts: bool, **options: Any) -> Record:
    """A call's record but for its output, with the tensors where the module needs them."""
    if not is_call(outline := records.lazy(number)):
        raise DecodeError(f"record {number} is not a call that `capture` wrote", 0)
    wrap = _wrap_for(module, outline, casts) if options["framework"] == "torch" else None
    return _read_keys(records, number, outline.keys() - {"output"}, wrap=wrap, **options)


def _read_keys(records: Indexed, number: int, keys: set[str], **options: Any) -> Record:
    decoder = FieldDecoder(Wanted([format_path([key]) for key in sorted(keys, reverse=True)]), **options)
    return dict(records.with_decoder(decoder).read(number))


def _wrap_for(module: Any, outline: Record, casts: bool) -> Any:
    """A call in which the module's dtype occurs was made in that dtype, and its other ones are on purpose."""
    from .._integrations.torch import wrap

    parameters = list(module.parameters()) if isinstance(module, torch().nn.Module) else []
    device = parameters[0].device if parameters and not parameters[0].is_meta else None
    dtype = next((parameter.dtype for parameter in parameters if parameter.is_floating_point()), None)
    recorded = {
        f"torch.{DTYPES[spec_of(leaf).code].name}"
        for _, leaf in leaves(outline)
        if isinstance(leaf, TensorRef)
    }
    casts = casts and dtype is not None and str(dtype) not in recorded and "autocast" not in outline

    def placed(array: Any, code: int) -> Any:
        tensor = wrap(array, code).to(device)
        return cast(tensor, dtype) if casts and tensor.is_floating_point() else tensor

    return placed


def _replayed(
    module: Any, record: Record, recorded: Record, rules: Rules, framework: str, registry: Registry | None
) -> Iterator[Difference]:
    """What could not be stored cannot be compared, so that is a difference too."""
    for steps, reason in record.get("left_out", ()):
        yield Difference(format_path(steps), "missing", None, f"capture left it out ({reason})")
    is_module = hasattr(module, "get_submodule")
    if not is_module:  # another runtime has no objects of ours to change
        recorded.pop("after", None)
    if "module" in record and not is_module:
        yield Difference("module", "missing", f"a call of {record['module']}, which a function lacks", None)
        return
    outcome = _outcome(module, record, recorded, framework == "torch", registry)
    for change in differences(recorded, outcome, rules):
        is_error = change.path == "error"
        texts: dict[str, Any] = {"first": recorded.get("error"), "second": outcome.get("error")}
        yield dataclasses.replace(change, **texts) if is_error else change


def _outcome(
    module: Any, record: Record, recorded: Record, is_torch: bool, registry: Registry | None
) -> Record:
    """Make the call again. An exception is its outcome too, unless a signal handler has raised it."""
    handlers = SignalHandlers()
    try:
        function = module.get_submodule(record["module"]) if "module" in record else module
        inputs = inputs_of(record, has_torch_tensors=is_torch)
        output = call_again(function, record, inputs, has_torch_tensors=is_torch)
    except Exception as error:
        if handlers.have_raised(error):
            raise
        return {"output": None, "error": error_text(error)}
    return outcome_of(output, inputs, recorded, registry)
