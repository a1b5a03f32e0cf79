"""Every call that a release offered still binds, and means the same. The lines of an api.txt never change."""

import functools
import inspect
import re
from inspect import Parameter
from pathlib import Path

import click
import pytest

import evalue_codec as ev
from evalue_codec import _cli

RELEASES = {
    path.parent.name: path.read_text().splitlines()
    for path in sorted(Path(__file__).parent.glob("v*/api.txt"))
}
LINES = list(dict.fromkeys(line for lines in RELEASES.values() for line in lines))
BY_POSITION = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
BY_NAME = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
OPTION_VALUES = {"framework": "numpy", "shared_memory": False, "mmap": False}


def matching(pattern):
    found = [match for line in LINES if (match := re.fullmatch(pattern, line))]
    return pytest.mark.parametrize("line", found, ids=lambda match: match[0].partition("(")[0])


NAME, CALL = r"(ev[\w.]+)(?: < (\w+))?", r"(ev[\w.]+)\((.*)\)"
OPTION, FLAG = r"ev\.(\w+) \*\*options: (\w+)", r"evalue (\w*): (.*)"


def find(name):
    return functools.reduce(getattr, name.split(".")[1:], ev)


def signature_of(parameters):
    return inspect.signature(eval(f"lambda {parameters}: None"))


def breaks(old, new):
    """The reasons why some call of `old` would fail on `new`, or would mean something else."""
    kinds = {parameter.kind for parameter in new.parameters.values()}
    positional = [parameter for parameter in new.parameters.values() if parameter.kind in BY_POSITION]
    for position, was in enumerate(old.parameters.values()):
        now = new.parameters.get(was.name)
        if was.kind is Parameter.VAR_POSITIONAL:
            if was.kind not in kinds or len(positional) != position:
                yield f"*{was.name} takes other arguments"
        elif was.kind is Parameter.VAR_KEYWORD:
            continue  # the options have lines of their own
        elif now is None or now.kind not in BY_NAME:
            yield f"{was.name} cannot be given by name"
        elif was.kind in BY_POSITION and positional[position : position + 1] != [now]:
            yield f"{was.name} has moved"
        elif was.default is not Parameter.empty and now.default != was.default:
            yield f"{was.name} has another default"
    for now in new.parameters.values():
        is_required = now.default is Parameter.empty and now.kind in (*BY_POSITION, *BY_NAME)
        if is_required and now.name not in old.parameters:
            yield f"{now.name} is new and required"


def test_every_line_is_checked():
    assert all(any(re.fullmatch(kind, line) for kind in (NAME, CALL, OPTION, FLAG)) for line in LINES)


@matching(NAME)
def test_a_name_is_still_there(line):
    name, base = line.groups()
    owner, _, member = name.rpartition(".")
    assert hasattr(find(owner), member)
    assert member in getattr(find(owner), "__all__", [member])
    assert not base or issubclass(find(name), getattr(ev, base))


@matching(CALL)
def test_a_call_still_binds(line):
    assert list(breaks(signature_of(line[2]), inspect.signature(find(line[1])))) == []


@matching(OPTION)
@pytest.mark.torch
def test_an_option_is_still_taken(line, path):
    group, option = line.groups()
    options = {option: OPTION_VALUES.get(option)}
    for taker in (match[1] for text in LINES if (match := re.match(rf"(ev\.{group}\.[\w.]+)\(.*\*\*", text))):
        inspect.signature(find(taker)).bind_partial(**options)
    if group == "ipc":
        first, second = ev.ipc.pipe(**options)
        with first, second:
            first.send(1)
            assert second.recv() == 1
    else:
        ev.save(1, path)
        assert ev.datasets.RecordDataset(path, **options)[0] == 1


@pytest.mark.parametrize(
    ("release", "name"),
    sorted(
        {
            (release, match[1])
            for release, lines in RELEASES.items()
            for line in lines
            if (match := re.fullmatch(FLAG, line))
        }
    ),
)
def test_a_command_keeps_its_flags_and_the_order_of_its_arguments(release, name):
    old = [
        word for line in RELEASES[release] if line.startswith(f"evalue {name}:") for word in line.split()[2:]
    ]
    parameters = (_cli.evalue.get_command(None, name) or _cli.evalue).params
    arguments = [word for word in old if not word.startswith("-")]
    assert [p.name for p in parameters if isinstance(p, click.Argument)][: len(arguments)] == arguments
    assert {p.name for p in parameters if p.required} <= set(arguments)
    assert set(old) <= {word for parameter in parameters for word in parameter.opts}


@pytest.mark.parametrize(
    ("new", "is_break"),
    [
        ("a, b=1, *, c=2, d=3", False),
        ("a=0, b=1, c=2, **more", False),
        ("a, b=1", True),
        ("b, a=1, *, c=2", True),
        ("a, *, b=1, c=2", True),
        ("a, /, b=1, *, c=2", True),
        ("a, b=5, *, c=2", True),
        ("a, b, *, c=2", True),
        ("a, b=1, *, c=2, d", True),
    ],
)
def test_what_counts_as_a_break(new, is_break):
    assert any(breaks(signature_of("a, b=1, *, c=2"), signature_of(new))) == is_break
