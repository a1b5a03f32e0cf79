"""Keeps a query from computing with the bytes of encoded values.

A value that Arrow has no type for reaches DuckDB in a box: a struct that holds its bytes. DuckDB would cast
those bytes to text, or sort values that have no common order, and so give a wrong answer. Its plan has the
type of each expression, which shows what the query does with the boxes.
"""

import enum
from collections.abc import Iterator
from typing import Any

from ..._codec.registry import NO_NAMES
from ..._convert.tables import arrow
from ..._convert.tables.boxes import FIELDS, VALUE_FIELD, box_type
from ..._format.limits import NO_LIMITS
from ..._format.paths import quoted
from ..._frames.codec import dumps, loads
from .needs import Node, nodes_in


class Use(enum.IntEnum):
    """How much an operation depends on the values themselves."""

    PASSES = 0
    EQUATES = 1
    COMPUTES = 2


_PASSING = {
    *("OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL", "OPERATOR_COALESCE", "CASE_EXPR", "BOUND_UNNEST", "LAMBDA"),
    *("struct_extract", "struct_extract_at", "struct_pack", "row", "list_value"),
    *("len", "length", "array_length"),
    *("array_extract", "list_extract", "array_slice", "list_slice", "list_transform", "list_filter"),
    *("count", "first", "last", "any_value", "list", "array_agg"),
    *("WINDOW_LAG", "WINDOW_LEAD", "WINDOW_FIRST_VALUE", "WINDOW_LAST_VALUE", "WINDOW_NTH_VALUE"),
}
_EXTRACTING = {"struct_extract", "struct_extract_at", "array_extract"}
_PASSING_THE_FIRST = {"arg_min", "arg_max", "min_by", "max_by"}
_EQUATING = {
    "COMPARE_EQUAL",
    "COMPARE_NOTEQUAL",
    "COMPARE_DISTINCT_FROM",
    "COMPARE_NOT_DISTINCT_FROM",
    "mode",
}
_GROUPING_ROLES = {"groups", "distinct_targets", "partitions", "duplicate_eliminated_columns", "key_targets"}
_SET_OPERATIONS = {"LOGICAL_INTERSECT", "LOGICAL_EXCEPT", "LOGICAL_RECURSIVE_CTE"}


def is_box(kind: Any) -> bool:
    """Return whether an Arrow type is that of a box."""
    return bool(kind == box_type())


def encoded_columns(types: dict[str, str]) -> list[str]:
    """Return the columns that have boxes, from the names of their types in SQL."""
    box = f"STRUCT({', '.join(f'{name} BLOB' for name in FIELDS)})"
    return [quoted(name) for name, kind in types.items() if box in kind]


def names_a_field_of_a_box(message: str) -> bool:
    """Return whether an error of DuckDB's suggests a box's fields in place of a key that it cannot find."""
    candidates = message.partition("Candidate Entries:")[2].replace(",", " ").split()
    return bool(candidates) and {name.strip('"') for name in candidates} <= set(FIELDS)


def unboxed(data: bytes) -> Any:
    """Return the value in a box, in stored form."""
    return loads(data, limits=NO_LIMITS, registry=NO_NAMES)


def use_of_boxes(plan: Node) -> Use:
    """Return the most that a plan does with boxes. An operation that is not known here computes."""
    return max((use for node in nodes_in(plan) for use in _uses_in(node)), default=Use.PASSES)


def are_equal_as_bytes(array: Any) -> bool:
    """Return whether each boxed value in an array has one encoding only. 1.0 has not, since it equals 1."""
    if is_box(array.type):
        return all(
            map(_has_one_form, array.flatten()[FIELDS.index(VALUE_FIELD)].drop_null().unique().to_pylist())
        )
    if arrow().types.is_struct(array.type):
        return all(map(are_equal_as_bytes, array.flatten()))
    return not arrow().types.is_list(array.type) or are_equal_as_bytes(array.flatten())


def _has_one_form(data: bytes) -> bool:
    value = unboxed(data)
    is_fraction = type(value) is float and value % 1 > 0
    return (is_fraction or type(value) in (int, str, bytes)) and dumps(value) == data


def _uses_in(node: Node) -> Iterator[Use]:
    """Yield what one node of a plan does with each of its operands that has a box."""
    if _name_of(node) in _SET_OPERATIONS and any(map(_is_box_type, nodes_in(node))):
        yield Use.EQUATES
    if _name_of(node) == "__cast" and _has_box(node) and not _is_null(node["children"][0]):
        yield Use.COMPUTES  # of another value to a box, as in `status = 'timeout'`
    for role, position, operand in _operands_of(node):
        if _name_of(node) in _EXTRACTING and _is_box(operand):
            yield Use.COMPUTES  # since the value inside may be a dict with a key of that name
        elif _has_box(operand):
            yield _use(node, role, position)


def _use(node: Node, role: str, position: int) -> Use:
    name = _name_of(node)
    if role in _GROUPING_ROLES or name in _EQUATING or _EQUATING & {node.get("type"), node.get("comparison")}:
        return Use.EQUATES
    if "expression_class" not in node:  # an operator, a sort key, a join's condition or a branch of a CASE
        return Use.PASSES if role in ("expressions", "then_expr") else Use.COMPUTES
    if name not in _PASSING and not (name in _PASSING_THE_FIRST and position == 0):
        return Use.COMPUTES
    return Use.EQUATES if node.get("aggregate_type") == "DISTINCT" or node.get("distinct") else Use.PASSES


def _name_of(node: Node) -> str:
    """Return the name of a node's function, or else its kind."""
    return str(node["qname"]["path"][-1] if "qname" in node else node.get("type"))


def _operands_of(node: Node) -> Iterator[tuple[str, int, Node]]:
    for role, part in node.items():
        for position, item in enumerate(part if isinstance(part, list) else [part]):
            if isinstance(item, dict) and "expression_class" in item:
                yield role, position, item


def _has_box(expression: Node) -> bool:
    """A constant has its type inside its value."""
    return any(map(_is_box_type, nodes_in(expression.get("return_type", expression))))


def _is_box(expression: Node) -> bool:
    kind = expression.get("return_type", {})
    return kind.get("id") == "STRUCT" and _is_box_type(kind["type_info"])


def _is_box_type(node: Node) -> bool:
    fields = node.get("child_types", ())
    return [(field["first"], field["second"]["id"]) for field in fields] == [
        (name, "BLOB") for name in FIELDS
    ]


def _is_null(expression: Node) -> bool:
    return bool(expression["expression_class"] == "BOUND_CONSTANT" and expression["value"]["is_null"])
