"""Tells the core which parts of a type it can build as it decodes. The nodes stay the judges of all else."""

import functools
import inspect
from collections.abc import Callable, Hashable
from typing import Any, NoReturn

from ..._engine import Guide, Layout
from ..._format.tags import Tag
from .nodes import (
    Check,
    Choice,
    Entries,
    Field,
    Items,
    Lenient,
    Model,
    Node,
    Outline,
    Record,
    Recursion,
    Row,
    SetAsList,
    Tensor,
    Union,
    VariadicRow,
)

_DICT_TAGS = {str: Tag.DICT_STRING_KEY, int: Tag.DICT_INT_KEY}
_MOST_STRUCTS = 64  # in one type, so that a large schema does not exhaust the stack

Call = Callable[[Callable[[Any], Any], Any], Any]
"""Calls a step with a value, and words its errors."""


def guide_for(node: Node) -> Guide:
    """Make the guide for `type=`."""
    return _Guides().of(node)


def guide_of(check: Any, call: Call | None = None) -> Guide:
    """Make the guide for a check that restores a registered class, or one of its fields."""
    return _Guides(call, restoring=True).of(check.node)


class _Guides:
    """Makes the guide of each node once, so that a recursive type gets a recursive guide."""

    def __init__(self, call: Call | None = None, *, restoring: bool = False) -> None:
        self._call = call
        self._restoring = restoring
        self._made: dict[Node, Guide] = {}
        self._structs: dict[Hashable, Guide] = {}

    def of(self, node: Node) -> Guide:
        while isinstance(node, Recursion):
            node = node.target
        if node not in self._made:
            self._made[node] = guide = Guide(self._step(Check(node)))
            self._describe(guide, node)
        return self._made[node]

    def _step(self, step: Callable[[Any], Any]) -> Callable[[Any], Any]:
        return step if self._call is None else functools.partial(self._call, step)

    def _describe(self, guide: Guide, node: Node) -> None:
        if isinstance(node, SetAsList | Recursion):
            self._describe(guide, node.target)
        elif isinstance(node, Lenient):
            self._describe_scalars(guide, node.target)
            guide.attempt = self.of(node.target) if _has_parts(node.target) else None
        else:
            self._describe_scalars(guide, node)
            self._describe_parts(guide, _only_option(node))

    def _describe_scalars(self, guide: Guide, node: Node) -> None:
        only = _only_option(node)
        options = [only, *node.options] if isinstance(node, Union) else [only]
        exact = {*(node.exacts if isinstance(node, Union) else ()), *map(self._exact_type, options)}
        guide.take_as_they_are([object] if type(only) is Node else exact - {None, object})
        guide.takes_whole_floats = not self._restoring and only.exact is float and _takes(only, 1)
        if isinstance(only, Choice):
            guide.choices = {value: Check(only)(value) for value in only.values if type(value) in (str, int)}

    def _exact_type(self, node: Node) -> Any:
        """Return the class whose instances a node gives back as they are, or None."""
        if isinstance(node, Tensor) and node.accepts is None and node.dims is None:
            return node.native
        if isinstance(node, Record) and node.keeps_instances:
            return node.kind
        return node.exact

    def _describe_parts(self, guide: Guide, node: Node) -> None:
        if _binds_dims(node):
            return
        if isinstance(node, Items):
            guide.container, guide.item = node.native, self.of(node.item)
        elif isinstance(node, Entries) and node.native is dict:
            guide.key_tags, guide.entry = _key_tags(node), self.of(node.item)
        elif isinstance(node, Model) and node.fields_for_core:
            guide.attempt = self._struct(node)
        else:
            guide.layout = self._layout(node)

    def _layout(self, node: Node) -> Layout | None:
        if isinstance(node, Row):
            return Layout("items", node.kind, *self._fields(node.fields))
        if isinstance(node, Outline):
            return Layout("entries", dict, *self._fields(node.fields), optional=[True] * len(node.fields))
        if isinstance(node, Record) and not _binds_dims_in(node.fields):
            return self._record(node)
        if isinstance(node, Model) and isinstance(node.outline, Outline):
            return self._model(node, node.outline)
        return None

    def _fields(self, fields: list[Field]) -> tuple[list[Any], list[Guide]]:
        return [field.key for field in fields], [self.of(field.node) for field in fields]

    def _record(self, node: Record) -> Layout | None:
        keys, guides = self._fields(node.fields)
        if node.is_plain and not (node.after and node.keeps_instances):
            return Layout("attributes", node.kind, keys, guides, after=node.after and self._step(node.finish))
        if issubclass(node.kind, dict) and node.build is dict:  # a TypedDict
            optional = [field.default is not None for field in node.fields]
            return Layout("entries", dict, keys, guides, optional=optional)
        if node.build is None or node.may_be_sets:
            return None
        refuse = self._step(functools.partial(node.refuse, _reraise))
        if node.keywords:
            return Layout(
                "arguments", node.kind, keys, guides, keywords=node.keywords, build=node.kind, refuse=refuse
            )
        return Layout("entries", node.kind, keys, guides, build=node.build, refuse=refuse)

    def _model(self, node: Model, outline: Outline) -> Layout | None:
        """pydantic validates the dict that the core has prepared."""
        if _binds_dims_in(outline.fields):
            return None
        return Layout(
            "entries",
            node.exact,
            *self._fields(outline.fields),
            optional=[True] * len(outline.fields),
            build=node.validate,
            refuse=self._step(functools.partial(node.refuse, node.reword or _reraise)),
            is_compiled=node.is_compiled,
            class_attribute=node.class_attribute,
        )

    def _struct(self, node: Model) -> Guide | None:
        """The core builds a Struct whose fields are just as annotated. msgspec judges any other."""
        if node.key in self._structs or len(self._structs) >= _MOST_STRUCTS:
            return self._structs.get(node.key)
        fields = node.fields_for_core()
        if fields is None or _binds_dims_in(fields):
            return None
        parameters = inspect.signature(node.exact).parameters.values()
        guide = self._structs[node.key] = Guide(self._step(Check(node)))
        guide.layout = Layout(
            "arguments",
            node.exact,
            *self._fields(fields),
            keywords=tuple(one.name for one in parameters if one.kind is one.KEYWORD_ONLY),
            unused=len(fields) - len(parameters),
            build=node.exact,
        )
        return guide


def _reraise(error: Exception) -> NoReturn:
    raise error


def _only_option(node: Node) -> Node:
    """Look through an Optional."""
    while isinstance(node, Recursion) or (isinstance(node, Union) and len(node.options) == 1):
        node = node.target if isinstance(node, Recursion) else node.options[0]
    return node


def _takes(node: Node, value: object) -> bool:
    return Check(Lenient(node, False))(value) is not value


def _has_parts(node: Node) -> bool:
    return isinstance(_only_option(node), Items | Entries | Row | Record | Outline | Model)


def _key_tags(node: Entries) -> bytes:
    """Return the tags of the dicts whose keys need no check."""
    takes_any = type(node.key) is Node
    return bytes(tag for kind, tag in _DICT_TAGS.items() if takes_any or node.key.exact is kind)


def _binds_dims_in(fields: list[Field]) -> bool:
    return any(_binds_dims(field.node) for field in fields)


def _binds_dims(node: Node) -> bool:
    """Whether it has names of dims, which tie the checks of several parts together."""
    seen = {node}
    pending = [node]
    while pending:
        node = pending.pop()
        if isinstance(node, Tensor) and node.dims is not None:
            return True
        parts = set(_parts_that_share_dims(node)) - seen
        seen |= parts
        pending += parts
    return False


def _parts_that_share_dims(node: Node) -> list[Node]:
    """List the nodes right inside one. A `Record` and a `Model` have dims of their own."""
    if isinstance(node, Recursion | SetAsList | Lenient):
        return [node.target]
    if isinstance(node, Items | Entries):
        return [node.item]
    if isinstance(node, Union | VariadicRow):
        return node.options if isinstance(node, Union) else node.nodes
    return [field.node for field in node.fields] if isinstance(node, Row | Outline) else []
