"""Tells the core which parts of a type it can build as it decodes. The nodes stay the judges of all else."""

from typing import Any

from ..._format.engine import Guide, Layout
from .nodes import Check, Entries, Items, Node, Record, Recursion, Row, SetAsList, Tensor, Union, VariadicRow


def guide_for(node: Node) -> Guide | None:
    """Make the guide with which the core builds dataclasses as it reads, or None if there are none."""
    guide = _guide(node)
    inner = guide
    while inner.item and not inner.layout:
        inner = inner.item
    return guide if inner.layout else None


def _guide(node: Node) -> Guide:
    if isinstance(node, SetAsList):
        return _guide(node.target)._replace(check=Check(node))
    only = node.options[0] if isinstance(node, Union) and len(node.options) == 1 else node  # of an Optional
    exact_types = tuple(node.exacts if isinstance(node, Union) else {node.exact} - {None})
    is_list = isinstance(only, Items) and only.native is list and not _binds_dims(only)
    return Guide(Check(node), exact_types, _guide(only.item) if is_list else None, _layout(only))  # type: ignore[attr-defined]


def _layout(node: Node) -> Layout | None:
    if (
        not isinstance(node, Record)
        or not node.is_plain
        or any(_binds_dims(field.node) for field in node.fields)
    ):
        return None
    keys = tuple(field.key for field in node.fields)
    guides = tuple(_guide(field.node) for field in node.fields)
    return Layout(node.kind, keys, guides, node.after and node.finish)


def _binds_dims(node: Any) -> bool:
    """Names of dims tie the checks of several parts together."""
    if isinstance(node, Recursion):
        return not isinstance(node.target, Record)
    if isinstance(node, SetAsList):
        return _binds_dims(node.target)
    if isinstance(node, VariadicRow):
        return any(map(_binds_dims, node.nodes))
    if isinstance(node, Items | Entries):
        return _binds_dims(node.item)
    if isinstance(node, Union):
        return any(map(_binds_dims, node.options))
    if isinstance(node, Row):
        return any(_binds_dims(field.node) for field in node.fields)
    return isinstance(node, Tensor) and node.dims is not None
