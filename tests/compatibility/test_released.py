"""What release 1 stored and offered. The files in v1/, and the lines of v1/api.txt, never change."""

import inspect
import json
from pathlib import Path

import pytest
import torch
import transformers

import evalue_codec as ev
from evalue_codec import _cli
from evalue_codec.datasets._shards import ReadOptions
from evalue_codec.ipc._link import Options
from tools.vectors.forms import neutral

V1 = Path(__file__).with_name("v1")


@pytest.mark.parametrize("name", ["everything", "compressed", "appended", "unfinished", "caches"])
@pytest.mark.filterwarnings("ignore::evalue_codec.UnfinishedWarning")
def test_version_1_files_open(name):
    reader = ev.Reader(V1 / f"{name}.ev")
    assert neutral(list(reader)) == neutral(reader[:]) == json.loads((V1 / f"{name}.json").read_text())


def test_version_1_caches_are_rebuilt():
    pair = ev.load(V1 / "caches.ev", framework="torch")
    assert type(pair) is transformers.EncoderDecoderCache
    assert pair.self_attention_cache.layers[0].cumulative_length == 5
    assert torch.equal(pair.cross_attention_cache.layers[0].keys, torch.ones(1, 1, 5, 2))


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters]))


def members(name, thing):
    if not inspect.isclass(thing):
        yield name + (signature(thing) if callable(thing) else "")
        return
    yield name + "".join(f" < {base.__name__}" for base in thing.__bases__ if base.__name__ in ev.__all__)
    ours = [base for base in thing.__mro__ if base.__module__.startswith("evalue_codec")]
    for member in sorted({member for base in ours for member in vars(base)}):
        found = getattr(thing, member, None)
        if not member.startswith("_") or (member.startswith("__") and inspect.isfunction(found)):
            is_internal = member == "__init__" and name.endswith(
                ("TensorRef", ".Channel", "Listener", "Server")
            )
            if not is_internal and member not in ("__reduce__", "__getstate__", "__setstate__"):
                yield f"{name}.{member}" + (signature(found) if inspect.isroutine(found) else "")


def public_surface():
    for module in (ev, ev.datasets, ev.executorch, ev.ipc, ev.ops, ev.reference):
        for name in module.__all__:
            yield from members(
                f"{module.__name__}.{name}".replace("evalue_codec", "ev"), getattr(module, name)
            )
    for group, options in (("ipc", Options), ("datasets", ReadOptions)):
        yield from (f"ev.{group} **options: {option}" for option in options.__annotations__)
    for name in ("", *_cli.COMMANDS):
        command = _cli.evalue.get_command(None, name) or _cli.evalue
        yield from (f"evalue {name}: {' '.join(parameter.opts)}" for parameter in command.params)


def test_the_public_names_and_signatures_are_still_there():
    assert set((V1 / "api.txt").read_text().splitlines()) - set(public_surface()) == set()
