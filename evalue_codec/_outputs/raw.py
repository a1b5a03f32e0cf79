"""Raw files and test cases on their way to a device. A raw file does not say what it holds, so this does."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from .._convert import bin
from .._convert.raw_names import file_name
from .._format.errors import UserError
from .._format.layout import layout_name
from .._format.paths import Steps
from .._helpers.spelling import option
from .._lazy.in_pieces import read_tensors
from .folders import filling_folder
from .targets import Destination, is_folder, shown_target

if TYPE_CHECKING:
    from .._convert.pte import Method

LIST = "input_list.txt"  # a line of file names for each call, as Qualcomm's runners take


def write_for_device(
    values: Iterable[Any],
    output: Destination,
    model: "Method | None" = None,
    *,
    is_several: bool,
    is_layout_known: bool,
) -> None:
    """Write raw files or a .bpte. With a model, the values are fitted to its inputs."""

    def leaves_of(value: Any) -> dict[Steps, Any]:
        if model:
            return model.fit_inputs(read_tensors(value), output.losses.add, keeps_shapes=False)
        output.losses.add(*bin.losses(value))
        tensors = bin.raw_tensors(value)
        if not is_layout_known:
            bin.require_c_order(tensors)
        return tensors

    if output.format == "bin":
        _write_raw(map(leaves_of, values), output, is_several=is_several)
    elif model:
        from .._convert import bpte

        with output.opened() as file:
            bpte.write_cases(map(read_tensors, values), model, file, output.losses.add)
    else:
        raise UserError(f"a .bpte holds a model too; give {option('like', 'model.pte', of='convert')}")


def _write_raw(calls: Iterable[dict[Steps, Any]], output: Destination, *, is_several: bool) -> None:
    """Write a raw file for each leaf of each call. All of the files are written, or none."""
    name = shown_target(output.target)
    if not is_folder(output.target):
        if is_several or len(found := _some(next(iter(calls)))) > 1:
            count = "several records" if is_several else len(found)
            raise UserError(
                f"a .bin file holds one tensor, and there are {count}; give a folder/ as the output"
            )
        (leaf,) = found.values()
        with output.opened() as file:
            bin.write_leaf(leaf, file)
        _tell({name: _facts(leaf)}, output)
        return
    facts = {}
    lines = []
    with filling_folder(name, stale=(*bin.SUFFIXES, LIST)) as create:
        for record, call in enumerate(calls):
            prefix = f"{record:04}-" if is_several else ""
            names = [prefix + file_name(number, steps) for number, steps in enumerate(_some(call))]
            lines.append(" ".join(names) + "\n")
            for entry, leaf in zip(names, call.values(), strict=True):
                with create(entry) as file:
                    bin.write_leaf(leaf, file)
                if not record or _facts(leaf)[1]:
                    facts[os.path.join(name, entry)] = _facts(leaf)
        if is_several:
            with create(LIST) as file:
                file.write("".join(lines).encode())
    _tell(facts, output)


def _some(call: dict[Steps, Any]) -> dict[Steps, Any]:
    if not call:
        raise UserError("there is no tensor to write")
    return call


def _facts(leaf: Any) -> tuple[str, bool]:
    """What a file holds, and whether that is in another order than C."""
    if not bin.is_raw(leaf):
        return repr(leaf), False
    spec = bin.stored_spec(leaf)
    return f"{spec}, little-endian, layout {layout_name(spec.order)}", bool(spec.order)


def _tell(facts: dict[str, tuple[str, bool]], output: Destination) -> None:
    for path, (text, _) in facts.items():
        output.notify(f"{path}: {text}")
