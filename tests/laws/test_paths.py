"""A path or a condition selects what it would select on the loaded Python value, or is refused.

That holds for every type, for every kind of source, and in both Python and the command.
"""

import contextlib
import functools
import pathlib

import pytest
import torch  # noqa: F401 - the inputs and the judge need it, and this line tells conftest.py
from hypothesis import given, note, settings
from hypothesis import strategies as st

import evalue_codec as ev
from tests.laws import plain_python as python
from tests.laws.path_inputs import (
    FOR_PYTHON,
    FOR_THE_COMMAND,
    OF_ONE_RECORD,
    REGISTRY,
    conditions,
    paths_in,
    sources,
)
from tests.laws.path_verdicts import Refused, Tally, in_python, same
from tests.laws.plain_python import NoAnswer, path_text

pytestmark = pytest.mark.filterwarnings("ignore")


def law(check):
    """Run `check(data, evalue, tally)` on generated inputs, and then require that refusals were rare."""

    def test(evalue):
        tally = Tally()

        @settings(max_examples=3 * settings().max_examples // 2)
        @given(st.data())
        def run(data):
            check(data, evalue, tally)

        run()
        tally.require_few_refusals()

    test.__name__ = check.__name__
    return test


def by_command(evalue, source, command, *arguments):
    result = evalue(command, source.name, *arguments, stdin=source.data)
    if result.status:
        assert result.status == 2 and result.messages.count("\n") == 1, result.messages
        raise Refused(result.messages)
    return result


def output_of(evalue, source, command, *arguments):
    pathlib.Path("out.ev").unlink(missing_ok=True)
    by_command(evalue, source, command, *arguments)
    return list(ev.Reader("out.ev", registry=REGISTRY))


# Paths


@law
def test_select(data, evalue, tally):
    source = data.draw(sources(OF_ONE_RECORD, evalue, most=1))
    steps = data.draw(paths_in(source.records[0]))
    note(path := path_text(steps))
    tally.judge(
        lambda: in_python(lambda: ev.load(source.opened(), select=path, registry=REGISTRY)),
        lambda: python.follow(source.records[0], steps),
    )


@law
def test_get_and_inspect(data, evalue, tally):
    source = data.draw(sources(FOR_THE_COMMAND, evalue, most=2))
    steps = data.draw(paths_in(source.records[0]))
    note(path := path_text(steps))
    tally.judge(
        lambda: output_of(evalue, source, "get", path, "-o", "out.ev"),
        lambda: [python.follow(record, steps) for record in source.records],
    )
    with contextlib.suppress(Refused, python.Unjudged):
        node = by_command(evalue, source, "inspect", path, "--record", 0, "--json").json["value"]
        python.follow(source.records[0], steps)
        for child in node.get("children", [])[:2]:  # every path that is printed can be used
            if child["path"].count("*") == 0 and node.get("name") != "ev.dtype":
                assert evalue("get", source.name, child["path"], "--record", 0, stdin=source.data).status == 0


@law
def test_fields_and_drop_in_the_command(data, evalue, tally):
    source = data.draw(sources(FOR_THE_COMMAND, evalue))
    steps = data.draw(paths_in(source.records[0]))
    option = data.draw(st.sampled_from(["fields", "drop"]))
    note(path := path_text(steps))
    tally.judge(
        lambda: output_of(evalue, source, "convert", "out.ev", f"--{option}", path),
        lambda: python.trimmed(option, source.records, steps),
        functools.partial(same, by_class=option == "fields"),
    )


def read_in_python(data, source, **options):
    """The records of a `Reader` or a dataset, in one of the ways to get them."""
    is_of_shards = source.kind not in ("pipe", "file object", "evt", "jsonl")
    kinds = [ev.Reader] + [ev.datasets.RecordDataset, ev.datasets.StreamingDataset] * is_of_shards
    kind = data.draw(st.sampled_from(kinds))
    by_index = data.draw(st.booleans()) and source.kind != "pipe" and kind is not ev.datasets.StreamingDataset

    def read():
        records = kind(source.opened(), registry=REGISTRY, **options)
        return [records[at] for at in range(len(records))] if by_index else list(iter(records))

    return in_python(read)


@law
def test_fields_and_drop_in_python(data, evalue, tally):
    source = data.draw(sources(FOR_PYTHON, evalue))
    asked = data.draw(st.sampled_from([["fields"], ["drop"], ["drop", "fields"]]))
    paths = {option: data.draw(paths_in(source.records[0])) for option in asked}
    note(options := {option: path_text(steps) for option, steps in paths.items()})

    def expect():
        """Each path must be in a record as it is stored, and dropping comes first."""
        results = [python.trimmed(option, source.records, steps) for option, steps in paths.items()]
        if len(results) == 1:
            return results[0]
        if paths["drop"][0] == paths["fields"][0] and len(paths["fields"]) > 1:
            raise python.Unjudged  # since this judge's dropping keeps no container's class
        return [python.only(record, paths["fields"]) for record in results[0]]

    agree = functools.partial(same, by_class=asked == ["fields"])
    tally.judge(lambda: read_in_python(data, source, **options), expect, agree)


# Conditions


def judge_condition(data, tally, source, ask):
    """A refusal is expected where no record or every record is chosen, since that is how a slip looks."""
    text, holds = data.draw(conditions(source.records[0]))
    note(text)

    def expect():
        return [record["id"] for record in source.records if holds(record)]

    is_one_sided = True
    with contextlib.suppress(NoAnswer, python.Unjudged):
        is_one_sided = not expect() or any(word in text for word in ("not ", "!=", " or "))
    tally.judge(lambda: ask(text), expect, may_refuse=is_one_sided)


@law
def test_conditions_in_the_command(data, evalue, tally):
    source = data.draw(sources(FOR_THE_COMMAND, evalue))

    def ask(text):
        return list(map(int, by_command(evalue, source, "get", "id", "--where", text).text.split()))

    judge_condition(data, tally, source, ask)


@law
def test_conditions_in_python(data, evalue, tally):
    source = data.draw(sources(FOR_PYTHON, evalue))
    fields = data.draw(st.sampled_from([None, "id"]))

    def ask(text):
        records = read_in_python(data, source, where=text, fields=fields)
        assert fields or all(same(record, source.records[record["id"]]) for record in records)
        return [record["id"] for record in records]

    judge_condition(data, tally, source, ask)
