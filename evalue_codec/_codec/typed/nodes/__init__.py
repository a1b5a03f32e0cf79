"""The steps that check a decoded value. With its `.pxd` file, Cython compiles each module as it is.

A node never changes the value that it is given, since a union may offer that to another node.
"""

from .base import ABSENT, Check, Choice, Custom, Node, unnamed
from .choices import Recursion, Union
from .objects import KeyRule, Lenient, Model, Outline, Record, SetAsList
from .sequences import Entries, Field, Items, Row, VariadicRow
from .shapes import Tensor

__all__ = [
    "ABSENT",
    "Check",
    "Choice",
    "Custom",
    "Entries",
    "Field",
    "Items",
    "KeyRule",
    "Lenient",
    "Model",
    "Node",
    "Outline",
    "Record",
    "Recursion",
    "Row",
    "SetAsList",
    "Tensor",
    "Union",
    "VariadicRow",
    "unnamed",
]
