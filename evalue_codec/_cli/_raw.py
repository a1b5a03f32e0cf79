"""Raw files on their way to a device. Nothing in one says how it lies, so the command does."""

import os
from collections.abc import Iterable
from typing import Any

from .._convert import UserError, bin
from .._convert._raw_names import file_name
from .._format.layout import layout_name
from .._format.paths import Steps
from ._folders import filling_folder
from ._outputs import is_folder, writing
from ._terminal import say

LIST = "input_list.txt"  # a line of file names for each call, as Qualcomm's runners take


def write_raw(calls: Iterable[dict[Steps, Any]], name: str, *, is_several: bool) -> None:
    """Write a raw file for each leaf of each call. All of the files are written, or none."""
    if not is_folder(name):
        if is_several or len(found := _some(next(iter(calls)))) > 1:
            count = "several records" if is_several else len(found)
            raise UserError(f"a .bin file holds one tensor, and there are {count}; give a folder/ as OUT")
        (leaf,) = found.values()
        with writing(name) as file:
            bin.write_leaf(leaf, file)
        _tell({name: _facts(leaf)})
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
    _tell(facts)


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


def _tell(facts: dict[str, tuple[str, bool]]) -> None:
    for path, (text, _) in facts.items():
        say(f"{path}: {text}")
