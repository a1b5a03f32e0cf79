"""What a part of a registered object comes back as, when it is read without the rest."""

from typing import Any

from ..registry import Restore
from .nodes import (
    Check,
    Entries,
    Items,
    Lenient,
    Model,
    Node,
    Outline,
    Record,
    Recursion,
    Row,
    Union,
    VariadicRow,
)


def is_validated_whole(check: Any) -> bool:
    """Whether only another library can tell what the parts of this type become."""
    return any(isinstance(node, Model) for node in _options(check.node))


def check_inside(check: Any, container: Any, step: Any) -> Restore | None:
    """The check that `check` would have applied to `container[step]`, or None if there is none."""
    for node in _options(check.node):
        if inner := _inside(node, container, step):
            return Check(Lenient(inner, False))
    return None


def _options(node: Node) -> list[Node]:
    if isinstance(node, Lenient | Recursion):
        return _options(node.target)
    if isinstance(node, Union):
        return [found for option in node.options for found in _options(option)]
    return [node]


def _inside(node: Node, container: Any, step: Any) -> Node | None:
    if isinstance(container, dict):
        if isinstance(node, Record | Outline):
            return next((field.node for field in node.fields if field.key == step), None)
        return node.item if isinstance(node, Entries) else None
    if not isinstance(container, list | tuple):
        return None
    at = step % len(container)
    if isinstance(node, Row):
        return node.fields[at].node if at < len(node.fields) else None
    if isinstance(node, VariadicRow):
        from_end = len(node.nodes) - (len(container) - at)
        return node.nodes[at if at < node.repeated else max(from_end, node.repeated)]
    return node.item if isinstance(node, Items) else None
