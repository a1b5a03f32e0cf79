"""`make lint` checks the order of imports. These check what a layer shows to the others, and to users."""

import ast
import collections
import inspect
import re

import pytest

import evalue_codec as ev
from tests.support.helpers import ROOT

PACKAGE = ROOT / "evalue_codec"


def private_names(tree):
    """Those that a module defines, and those that it takes from some other object or module."""
    defined, taken = set(), set()
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            defined.add(node.name)
        elif isinstance(node, ast.ImportFrom) and node.level > 1 and node.module:
            taken.update(alias.name for alias in node.names)
        elif isinstance(node, ast.Attribute):
            is_own = isinstance(node.value, ast.Name) and node.value.id in ("self", "cls")
            (defined if is_own else taken).add(node.attr)
    return [{name for name in names if re.match("_[a-z]", name)} for names in (defined, taken)]


def test_no_layer_uses_the_private_names_of_another():
    defined, taken = collections.defaultdict(set), collections.defaultdict(set)
    for source in PACKAGE.rglob("*.py"):
        layer = source.relative_to(PACKAGE).parts[0]
        own, others = private_names(ast.parse(source.read_text("utf-8")))
        defined[layer] |= own
        taken[layer] |= others
    ours = set().union(*defined.values())
    assert {layer: found for layer in taken if (found := taken[layer] & ours - defined[layer])} == {}


@pytest.mark.parametrize("module", [ev, ev.datasets, ev.ipc, ev.ops], ids=lambda module: module.__name__)
@pytest.mark.torch
def test_public_names_say_where_they_are_imported_from(module):
    found = [getattr(module, name) for name in module.__all__]
    assert {thing.__module__ for thing in found if callable(thing) and not inspect.ismethod(thing)} == {
        module.__name__
    }
