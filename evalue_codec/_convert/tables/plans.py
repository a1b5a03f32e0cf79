"""How each place in some records is stored in a table.

A *plan* is a dict that JSON can hold, and goes into its column's metadata, so it is a stored format. Its
"kind" is that of the values. What has no form in Arrow, or differs in kind between records, is "encoded":
stored as the bytes of `dumps`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._format.dtypes import DTYPES, code_of
from ..._format.layout import order_of
from ..._format.named import Named
from ..._format.tags import is_int64
from ..._lazy.references import TensorRef, spec_of
from ..._values.tree import is_flat
from . import scalars

Plan = dict[str, Any]
Lose = Callable[[str], None]

KEY = b"evalue"
PLAIN = {"bool": "bool", "int": "int64", "float": "float64", "str": "string", "bytes": "binary"}
"""The Arrow type of each of Python's own scalars."""

EMPTY: Plan = {"kind": "empty"}
_ENCODED: Plan = {"kind": "encoded"}
_MOST_FIELDS = 1000
_MOST_DIGITS = 76  # of Arrow's widest decimal


def is_native(code: int) -> bool:
    """Whether Arrow has this dtype. Any other is stored as bytes."""
    return DTYPES[code].in_numpy and not DTYPES[code].name.startswith("complex")


def has_encoded(plan: Plan) -> bool:
    inner = [*plan.get("fields", {}).values(), *filter(None, [plan.get("item")])]
    return plan["kind"] == "encoded" or any(map(has_encoded, inner))


class Planner:
    """Finds the plan for some values. With `lose`, numbers and times that differ in kind share a column."""

    def __init__(self, lose: Lose | None, *, tensor_lists: bool) -> None:
        self._lose = lose
        self._tensor_lists = tensor_lists

    def plan_of(self, value: Any) -> Plan:
        if value is None:
            return {"kind": "none"}
        if isinstance(value, np.ndarray | np.generic | TensorRef):
            return _tensor_plan(value, may_be_list=self._tensor_lists)
        if isinstance(value, Named):
            return scalars.plan_of(value) or _ENCODED
        if type(value) is dict and value and all(type(key) is str for key in value):
            return {"kind": "dict", "fields": {key: self.plan_of(item) for key, item in value.items()}}
        if type(value) in (list, tuple):
            return {"kind": type(value).__name__, "item": self._plan_of_items(value)}
        is_plain = type(value).__name__ in PLAIN and (type(value) is not int or is_int64(value))
        return {"kind": type(value).__name__} if is_plain else _ENCODED

    def merged(self, first: Plan, second: Plan) -> Plan:
        """A null stands for None or, where "optional" is set, for a key that is absent; so never for both."""
        if first == second or second["kind"] == "empty":
            return first
        if first["kind"] == "empty":
            return second
        flags = {flag: True for flag in ("optional", "nullable") if first.get(flag) or second.get(flag)}
        if "none" in (first["kind"], second["kind"]):
            plan = (first if second["kind"] == "none" else second) | flags | {"nullable": True}
        else:
            plan = self._merged_values(first, second) | flags
        return _ENCODED | {"optional": True} if plan.get("optional") and plan.get("nullable") else plan

    def _plan_of_items(self, items: Any) -> Plan:
        is_uniform = is_flat(items) and len(set(map(type, items))) == 1 and items[0] is not None
        plan = EMPTY
        for item in (min(items), max(items)) if is_uniform else items:
            plan = self.merged(plan, self.plan_of(item))
        return plan

    def _merged_values(self, first: Plan, second: Plan) -> Plan:
        if {first["kind"], second["kind"]} == {"int", "float"}:
            return self._if_lossy({"kind": "float"}, "the type of ints among floats (they become floats)")
        if any(first.get(key) != second.get(key) for key in ("kind", "dtype", "order", "unit")):
            return _ENCODED
        if first["kind"] == "decimal":
            return self._merged_decimals(first, second)
        if first.get("zone") != second.get("zone"):
            are_instants = first["zone"] and second["zone"]
            loss = "the zones of times that differ in them (they become UTC)"
            return self._if_lossy(first | {"zone": "UTC"}, loss) if are_instants else _ENCODED
        if "item" in first:
            return first | {"item": self.merged(first["item"], second["item"])}
        if "fields" in first:
            fields = self._merged_fields(first["fields"], second["fields"])
            return first | {"fields": fields} if len(fields) <= _MOST_FIELDS else _ENCODED
        return first | {"shape": None} if first.get("shape") != second.get("shape") else first

    def _merged_fields(self, first: dict[str, Plan], second: dict[str, Plan]) -> dict[str, Plan]:
        fields = {}
        for key, plan in (first | second).items():
            is_in_both = key in first and key in second
            fields[key] = self.merged(first[key], second[key]) if is_in_both else _optional(plan)
        return fields

    def _merged_decimals(self, first: Plan, second: Plan) -> Plan:
        plan = first | {key: max(first[key], second[key]) for key in ("whole", "scale")}
        if plan["whole"] + plan["scale"] > _MOST_DIGITS:
            return _ENCODED
        if first["scale"] == second["scale"]:
            return plan
        return self._if_lossy(plan, "the places of decimals that differ in them (they gain zeros)")

    def _if_lossy(self, plan: Plan, loss: str) -> Plan:
        if self._lose is None:
            return _ENCODED
        self._lose(loss)
        return plan


def _tensor_plan(tensor: Any, *, may_be_list: bool) -> Plan:
    code = code_of(tensor.dtype)
    if code is None:
        return _ENCODED
    if may_be_list and tensor.ndim == 1 and is_native(code):
        return {"kind": "vector", "dtype": code}
    order = spec_of(tensor).order if isinstance(tensor, TensorRef) else order_of(np.asarray(tensor))
    kind = "scalar" if isinstance(tensor, np.generic) else "tensor"
    return {"kind": kind, "dtype": code, "order": order, "shape": tensor.shape}


def _optional(plan: Plan) -> Plan:
    return (_ENCODED if plan["kind"] == "none" or plan.get("nullable") else plan) | {"optional": True}
