"""`digest`, `diff` and `convert` agree on what counts, and values that differ never share a digest."""

import contextlib
from pathlib import Path

import pytest
import torch  # noqa: F401 - which `twins` needs, and by which this file is known to need it
from hypothesis import given, settings
from hypothesis import strategies as st

import evalue_codec as ev
from tests.laws import twins
from tests.laws.twins import CONTAINERS, REGISTRY

REFUSED = 2  # the command's status
FEWER = settings(max_examples=settings().max_examples // 5)


def digest(value):
    return ev.digest(value, registry=REGISTRY)


def write(name, records, exact):
    """Save records, with `exact=True` if that is wanted and takes them."""
    for is_exact in [True, False] if exact else [False]:
        Path(name).unlink(missing_ok=True)
        with contextlib.suppress(*[ev.EncodeError] * is_exact):
            with ev.Writer(name, registry=REGISTRY, exact=is_exact) as writer:
                for record in records:
                    writer.write(record)
            return


def hashed(evalue, *arguments):
    result = evalue("hash", *arguments)
    assert result.status == 0, result
    return result.text[:64]


def check_pair(first, second):
    are_equal = digest(first.value) == digest(second.value)
    assert are_equal == (first.meaning == second.meaning)
    if are_equal:
        assert ev.diff(first.value, second.value, ignore="layout", registry=REGISTRY) == []
    else:
        assert ev.diff(first.value, second.value, registry=REGISTRY) != []


@pytest.mark.parametrize("family", twins.FAMILIES)
def test_every_pair_of_a_family(family):
    samples = twins.samples_of(family)
    for first in samples:
        for second in samples:
            check_pair(first, second)


@given(twins.twins)
def test_digests_are_equal_just_if_meanings_are_and_diff_agrees(pair):
    check_pair(*pair)


@FEWER
@given(twins.anonymous_twins)
def test_an_object_whose_class_is_not_stored_has_no_digest(pair):
    with pytest.raises(ev.EncodeError, match="register"):
        digest(pair[0].value)


@given(twins.twins, st.booleans(), st.booleans())
def test_files_have_their_values_digests_and_the_command_agrees(
    evalue, pair, first_is_exact, second_is_exact
):
    write("a.ev", [pair[0].value], first_is_exact)
    write("b.ev", [pair[1].value], second_is_exact)
    digests = hashed(evalue, "a.ev"), hashed(evalue, "b.ev")
    assert digests == (digest(pair[0].value), digest(pair[1].value))
    assert digest(ev.load("a.ev", registry=ev.Registry())) == digests[0]
    if evalue("diff", "a.ev", "b.ev").status == 0:
        assert digests[0] == digests[1]


def one(pairs):
    return pairs.map(lambda pair: [pair[0].value])


def both(pairs):
    return pairs.map(lambda pair: [sample.value for sample in pair])


PLAIN = st.recursive(twins.json_scalars, lambda inner: twins.around(inner, CONTAINERS[:2]), max_leaves=4)
WEIGHTS = twins.around(twins.tensors(), CONTAINERS[1:2])
INPUTS = twins.around(twins.tensors() | twins.json_scalars, CONTAINERS[:1])
ROWS = twins.around(twins.twins, CONTAINERS[1:2])

# For each format: its suffix, if it has one, and the records that it is likeliest to take.
FORMATS = {
    "ev": (".ev", both(twins.twins)),
    "evt": (".evt", both(twins.twins)),
    "value": ("", one(twins.twins)),
    "executorch": ("", one(INPUTS)),
    "npy": (".npy", one(twins.tensors()) | both(twins.tensors())),
    "npz": (".npz", one(WEIGHTS)),
    "safetensors": (".safetensors", one(WEIGHTS)),
    "pt": (".pt", one(ROWS)),
    "onnx": (".pb", one(twins.tensors())),
    "json": (".json", one(PLAIN)),
    "jsonl": (".jsonl", both(PLAIN)),
    "parquet": (".parquet", both(ROWS)),
    "arrow": (".arrow", both(ROWS)),
    "bin": (".bin", one(twins.tensors())),
    "bpte": (".bpte", one(INPUTS)),
}


@pytest.mark.parametrize("format", FORMATS)
@FEWER
@given(data=st.data(), exact=st.booleans())
def test_a_conversion_that_needs_no_lossy_keeps_the_digest(evalue, format, data, exact):
    suffix, likely = FORMATS[format]
    write("in.ev", data.draw(st.one_of(likely, likely, one(twins.leaves), one(ROWS))), exact)
    name = f"out{suffix}"
    for old in (name, "back.ev"):
        Path(old).unlink(missing_ok=True)
    result = evalue("convert", "in.ev", name, "--to", format)
    assert result.status in (0, REFUSED), result
    if result.status == 0:
        reading = ["--format", format, *(["--like", "in.ev"] if format == "bin" else [])]
        assert evalue("convert", name, "back.ev", *reading).status == 0
        assert hashed(evalue, "in.ev") == hashed(evalue, name, *reading) == hashed(evalue, "back.ev")
