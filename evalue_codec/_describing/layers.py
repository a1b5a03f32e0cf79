"""A captured call as its tree of layers."""

from collections.abc import Iterator
from typing import Any

from .._debug.layer_records import Call, Event
from .._format.lines import Line
from .._helpers.spelling import either
from .._lazy.references import spec_of


def layer_tree(call: Call) -> dict[str, Any]:
    """Each layer with its class, its outputs, the records of its tensors, and the layers that it calls."""
    stack: list[dict[str, Any]] = [{"children": []}]
    for event in call.events:
        if event.side == "inputs":
            stack.append(
                {"layer": event.layer, "type": event.type, "records": [event.record], "children": []}
            )
            stack[-2]["children"].append(stack[-1])
        else:
            stack[-1]["records"].append(event.record)
            stack.pop()["outputs"] = _specs(event)
    root: dict[str, Any] = stack[0]["children"][0]
    return root


def _specs(event: Event) -> dict[str, str]:
    return {label: str(spec_of(tensor)) for label, tensor in event.tensors.items()}


def tree_lines(
    node: dict[str, Any], everything: bool, guide: str = "", indent: str = "", parent: str = ""
) -> Iterator[Line]:
    """Draw a layer and its children.

    Unless `everything` is asked for, a block that is like the one before it takes one line.
    """
    outputs = " ".join(node.get("outputs", {"": "did not return"}).values())
    name = node["layer"].removeprefix(f"{parent}.")
    yield [
        (guide, "dim"),
        (f"{name}  " if name else "", "bold"),
        (node["type"], "cyan"),
        (f"  {outputs}", ""),
        (f"  {either(python='record=', command='-r ')}{node['records'][-1]}", "dim"),
    ]
    children = node["children"]
    for before, child in zip([None, *children], children, strict=False):
        branch, below = ("└─ ", "   ") if child is children[-1] else ("├─ ", "│  ")
        if not everything and before and child["children"] and _form(before) == _form(child):
            child = child | {"children": [], "type": child["type"] + " …"}
        yield from tree_lines(child, everything, indent + branch, indent + below, node["layer"])


def _form(node: dict[str, Any]) -> Any:
    return node["type"], list(map(_form, node["children"]))
