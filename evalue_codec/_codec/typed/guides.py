"""Tells the core which parts of a type it can build as it decodes. The nodes stay the judges of all else."""

from typing import Any

from ..._format.engine import Guide, Layout
from ..._format.tags import Tag
from .nodes import (
    Check,
    Choice,
    Entries,
    Items,
    Node,
    Record,
    Recursion,
    Row,
    SetAsList,
    Tensor,
    Union,
    VariadicRow,
)

_DICT_TAGS = {str: Tag.DICT_STRING_KEY, int: Tag.DICT_INT_KEY}


def guide_for(node: Node) -> Guide | None:
    """Make the guide with which the core builds dataclasses as it reads, or None if there are none."""
    guide = _guide(node)
    inner = guide
    while not inner.layout and (part := inner.item or inner.entry):
        inner = part
    return guide if inner.layout else None


def _guide(node: Node) -> Guide:
    if isinstance(node, SetAsList):
        return _guide(node.target)._replace(check=Check(node))
    only = node.options[0] if isinstance(node, Union) and len(node.options) == 1 else node  # of an Optional
    exact_types = tuple(node.exacts if isinstance(node, Union) else {node.exact} - {None})
    key_tags = _key_tags(only)
    return Guide(
        check=Check(node),
        exact_types=exact_types,
        item=_guide(only.item) if isinstance(only, Items) and _is_plain(only, list) else None,
        layout=_layout(only),
        entry=_guide(only.item) if isinstance(only, Entries) and key_tags else None,
        key_tags=key_tags,
        choices=_choices(only),
    )


def _is_plain(node: Node, kind: type) -> bool:
    return node.native is kind and not _binds_dims(node)


def _key_tags(node: Node) -> bytes:
    """The tags of the dicts whose keys need no check."""
    if not (isinstance(node, Entries) and _is_plain(node, dict)):
        return b""
    takes_any = type(node.key) is Node
    return bytes(tag for kind, tag in _DICT_TAGS.items() if takes_any or node.key.exact is kind)


def _choices(node: Node) -> dict[str | int, Any] | None:
    if not isinstance(node, Choice):
        return None
    return {value: Check(node)(value) for value in node.values if type(value) in (str, int)}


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
