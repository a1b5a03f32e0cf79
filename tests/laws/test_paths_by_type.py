"""The law of test_paths.py, for every type with every step, function, literal and other type."""

import contextlib
import functools
import io
import itertools
from types import SimpleNamespace

import pytest
import torch

import evalue_codec as ev
from evalue_codec._codec.registry import AS_STORED, NO_NAMES
from evalue_codec._log.only_record import only_record
from evalue_codec._paths.fields import FieldDecoder
from evalue_codec._paths.parse import parse_path
from evalue_codec._paths.resolve import follow
from evalue_codec._query.columns import column_of
from evalue_codec._query.query import Query
from evalue_codec._storage.sources import FileObjectSource
from tests.laws import plain_python as python
from tests.laws.path_inputs import LEAVES, LITERALS, literal_operand, parts_at, path_operand, spelled
from tests.laws.path_verdicts import Tally, in_python, same
from tests.laws.plain_python import EACH, path_text
from tests.support.helpers import saved

pytestmark = pytest.mark.filterwarnings("ignore")

STEPS = [
    0,
    -1,
    7,
    True,
    slice(1, None),
    slice(None, None, -1),
    EACH,
    (0, 1),
    (..., 0),
    "a",
    "*",
    "id",
    "start",
]
PATHS = [("x", *steps) for count in (1, 2) for steps in itertools.product(STEPS, repeat=count)]
PATHS += [("x", "inner", "b"), ("x", EACH, "name", 0), ("x", 0, "at"), ("x", "indices", 0), ("x", "days")]


class Case:
    """A record with one value, as a file, as it is loaded, and in a stored form."""

    def __init__(self, value, form):
        self.data = saved({"x": value}, exact="exact" in form)
        self.loaded = ev.load(io.BytesIO(self.data))
        self.about = f"{value!r:.200}"
        reader = ev.Reader(io.BytesIO(self.data), registry=AS_STORED if "exact" in form else NO_NAMES)
        self.stored = reader.lazy(0) if "lazy" in form else reader[0]


@functools.cache
def cases(form):
    found = []
    for value in LEAVES:
        with contextlib.suppress(ev.EncodeError):  # which `exact=True` raises for some
            found.append(Case(value, form))
    return found


def loaded(stored):
    return ev.loads(ev.dumps(stored))


def questions(form):
    """Each value with each step, and with each second step after one that it has."""
    for case in cases(form):
        has_first = {id(step): bool(parts_at(case.loaded, ("x", step))) for step in STEPS}
        yield from ((case, steps) for steps in PATHS if len(steps) == 2 or has_first.get(id(steps[1]), True))


def judge_path(tally, case, steps, ask, expect, agree=same):
    """The manual says that a tensor takes no bool, and that only a dense one takes an index."""
    value = case.loaded["x"]
    is_special = hasattr(value, "shape") and not (python.is_dense(value) or hasattr(value, "itemsize"))
    is_special |= isinstance(value, torch.Tensor) and not python.is_dense(value)
    tally.judge(
        lambda: in_python(lambda: ask(case, path_text(steps))),
        lambda: expect(case.loaded, steps),
        agree,
        may_refuse=is_special or any(step is True for step in steps),
        about=f"{path_text(steps)} in {case.about}",
    )


FORMS = pytest.mark.parametrize("form", ["plain", "lazy exact"])


def selected(case, path):
    return ev.load(io.BytesIO(case.data), select=path)


def followed(case, path):
    return loaded(follow(case.stored, parse_path(path)))


@FORMS
@pytest.mark.parametrize("ask", [selected, followed])
def test_every_step_into_every_type(form, ask):
    tally = Tally()
    for case, steps in questions(form):
        judge_path(tally, case, steps, ask, python.follow)
    tally.require_few_refusals()


@FORMS
@pytest.mark.parametrize("option", ["fields", "drop"])
def test_every_type_is_trimmed_by_every_step(form, option):
    def ask(case, path):
        query = Query(**{option: [path]})
        query.look_at(column_of([case.stored]))
        query.require_seen()
        trimmed = query.trimmed(case.stored)
        decoded = FieldDecoder(query.wanted).decode(only_record(FileObjectSource(io.BytesIO(case.data))))
        assert same(decoded, loaded(trimmed)), path
        return decoded

    tally = Tally()
    expect = functools.partial(python.trimmed, option)
    for case, steps in questions(form):
        agree = functools.partial(same, by_class=option == "fields")
        judge_path(tally, case, steps, ask, lambda record, steps: expect([record], steps)[0], agree)
    tally.require_few_refusals()


@functools.cache
def query_for(text):
    return Query([text])


def judge_condition(tally, text, stored, holds, about):
    def ask():
        return bool(query_for(text).chosen(column_of([stored])).values)

    is_true = False
    with contextlib.suppress(python.NoAnswer):
        is_true = holds() and "!=" not in text and "not in" not in text
    tally.judge(lambda: in_python(ask), holds, may_refuse=not is_true, about=f"{text} for {about}")
    if is_true:  # then the comparison must not be taken for a slip
        query = Query([text])
        query.look_at(column_of([stored]))
        query.require_seen()


def judge_comparison(tally, left, sign, right, case):
    def holds():
        pairs = itertools.product(left.values(case.loaded), right.values(case.loaded))
        return python.holds_for_any(lambda pair: python.compare(sign, pair[0](), pair[1]()), pairs)

    judge_condition(tally, f"{left.text} {sign} {right.text}", case.stored, holds, case.about)


@FORMS
def test_every_type_meets_every_function_and_literal(form):
    tally = Tally()
    tests = {"has({})": lambda value: True, "nonfinite({})": python.has_nonfinite, "{}": python.is_true}
    operands = [path_operand(("x",), function) for function in (None, *python.FUNCTIONS)]
    for case in cases(form):
        value = case.loaded["x"]
        for text, test in tests.items():
            judge_condition(tally, text.format("x"), case.stored, functools.partial(test, value), case.about)
        items = parts_at(value, (EACH,))
        literals = [*LITERALS, *filter(None, map(spelled, [value, *items[:2]]))]
        each = [path_operand(("x", EACH))] * (0 < len(items) < 9)
        for literal in literals:
            right = literal_operand(literal)
            for left, sign in itertools.product(operands + each, ["==", "!=", "<"]):
                judge_comparison(tally, left, sign, right, case)
            judge_comparison(tally, operands[0], "in", literal_operand([literal, -7]), case)
            if type(literal) is not list:
                judge_comparison(tally, right, "in", operands[0], case)
    tally.require_few_refusals()


@pytest.mark.parametrize("sign", ["==", "<=", "in"])
def test_every_type_is_compared_with_every_other(sign):
    tally = Tally()
    left, right = path_operand(("x",)), path_operand(("y",))
    small = [case for case in cases("plain") if len(case.data) < 2000]
    for first, second in itertools.product(small, repeat=2):
        both = SimpleNamespace(
            stored={"x": first.stored["x"], "y": second.stored["x"]},
            loaded={"x": first.loaded["x"], "y": second.loaded["x"]},
            about=f"{first.about} and {second.about}",
        )
        judge_comparison(tally, left, sign, right, both)
    tally.require_few_refusals()
