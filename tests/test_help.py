"""`help()` is the reference: every public name explains itself, and its examples run."""

import doctest
import inspect
import io
import re

import numpy as np
import pytest
import torch

import evalue_codec as ev
from evalue_codec._codec.registry import DEFAULT_REGISTRY
from tests.support.helpers import written

MODULES = [ev, ev.datasets, ev.distributed, ev.executorch, ev.ipc, ev.ops, ev.reference]
NAMES = {f"{module.__name__}.{name}": getattr(module, name) for module in MODULES for name in module.__all__}
CALLABLES = {name: thing for name, thing in NAMES.items() if callable(thing)}
MEMBERS = {
    f"{name}.{member}": found
    for name, cls in CALLABLES.items()
    if inspect.isclass(cls)
    for base in cls.__mro__
    if base.__module__.startswith("evalue_codec")
    for member, found in vars(base).items()
    if not member.startswith("_") and (inspect.isroutine(found) or isinstance(found, property))
}
WITH_EXAMPLES = [name for name, thing in CALLABLES.items() if ">>>" in thing.__doc__]


def test_everything_starts_with_a_sentence():
    texts = {name: thing.__doc__ or "" for name, thing in (CALLABLES | MEMBERS).items()}
    assert [name for name, text in texts.items() if not text.partition("\n")[0].endswith(".")] == []


def test_a_list_of_arguments_is_complete():
    for name, thing in (CALLABLES | MEMBERS).items():
        if listed := re.search(r"Args:\n(.*?)(\n\n|$)", inspect.getdoc(thing), re.DOTALL):
            explained = ", ".join(re.findall(r"^    (\w[\w, ]*):", listed[1], re.MULTILINE)).split(", ")
            assert set(explained) == set(inspect.signature(thing).parameters) - {"self"}, name


def test_options_show_in_signatures():
    hidden = [
        name
        for name, thing in CALLABLES.items()
        if name != "evalue_codec.UnfinishedWarning" and "**" in str(inspect.signature(thing))
    ]
    assert hidden == []
    assert inspect.signature(ev.ipc.Client).parameters["shared_memory"].default is False
    assert inspect.signature(ev.EValue.to_int_list).return_annotation == list[int]


def test_the_main_names_have_examples():
    main = {
        "dumps",
        "loads",
        "save",
        "load",
        "load_into",
        "Reader",
        "Writer",
        "register",
        "pipe",
        "serve",
        "capture",
    }
    assert main <= {name.rpartition(".")[2] for name in WITH_EXAMPLES}


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_an_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    test = doctest.DocTestParser().get_doctest(
        CALLABLES[name].__doc__, {"ev": ev, "np": np, "torch": torch}, name, None, 0
    )
    report, registered = [], {key: dict(entries) for key, entries in DEFAULT_REGISTRY.__getstate__().items()}
    try:
        assert not doctest.DocTestRunner().run(test, out=report.append).failed, "".join(report)
    finally:
        for key, entries in DEFAULT_REGISTRY.__getstate__().items():
            for added in entries.keys() - registered[key].keys():
                del entries[added]


def test_reprs_of_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ev.Writer("a.ev") as writer:
        writer.write(1)
        writer.flush()
        with pytest.warns(ev.UnfinishedWarning), ev.Reader("a.ev") as reader:
            assert (repr(writer), repr(reader)) == (
                "<Writer 'a.ev'>",
                "<Reader 'a.ev', 1 record, 64 B, unfinished>",
            )
    assert repr(reader).endswith(", closed>")
    assert repr(ev.Reader(io.BytesIO(written([1, 2])))).startswith("<Reader on a BytesIO, 2 records")
    with ev.datasets.ShardWriter("data/*.ev") as shards:
        shards.write(1)
    assert repr(shards) == "<ShardWriter 'data/*.ev', closed>"
    assert "1 record" in repr(ev.datasets.RecordDataset("data"))
    with ev.Writer("memory://user:secret@host/a.ev?token=secret", "w") as remote:
        assert repr(remote) == "<Writer 'memory://host/a.ev'>"


def test_reprs_of_channels_and_registries():
    here, there = ev.ipc.pipe()
    with here, there:
        here.send(1)
        assert repr(here) == "<Channel over a Unix socket, 1 sent, 0 received>"
    with ev.ipc.serve(str) as server, ev.ipc.Client(server.address) as client:
        assert (repr(server), repr(client)) == (
            f"<CallServer on {server.address!r}>",
            f"<Client of {server.address!r}>",
        )
    assert all(repr(thing).endswith(", closed>") for thing in (here, server, client))
    registry = ev.Registry()
    assert repr(registry) == "<Registry of no type>"
    registry.register(io.BytesIO, "file", encode=io.BytesIO.getvalue, decode=io.BytesIO)
    assert repr(registry) == "<Registry of file>"
