"""The core's parser gives what the general way gives, or declines. Batches change no record and no error."""

import io
import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evalue_codec as ev
from evalue_codec._convert import text_files
from evalue_codec._convert.json import to_json, write
from evalue_codec._convert.json_parsing import parse
from evalue_codec._convert.losses import Losses, write_checked
from evalue_codec._convert.options import ForeignOptions
from evalue_codec._engine import is_plain, parse_usual_json
from evalue_codec._format.limits import DEFAULT_LIMITS
from evalue_codec._frames.round_trip import as_loaded
from tests.support.stored import stored_records

needs_core = pytest.mark.core(reason="the parser is compiled")
seeded = settings(max_examples=400, derandomize=True, deadline=None)

SCALARS = st.booleans() | st.integers(1 - 2**63, 2**63 - 1) | st.floats(allow_nan=False, allow_infinity=False)
VALUES = st.recursive(
    st.none() | SCALARS | st.text(),
    lambda items: st.lists(items, max_size=4) | st.dictionaries(st.text(max_size=3), items, max_size=4),
    max_leaves=12,
)
PIECES = [*'{}[],:" \\-+.eE019\t\n\0\x7fé', '"a"', '"a":', "true", "null", "nul", "NaN", "\\ud83d", "\\ude00"]


def assert_agrees(text):
    if (found := parse_usual_json(text)) is not None:
        assert is_plain(found)
        assert repr(found) == repr(parse(text, ForeignOptions(DEFAULT_LIMITS)))


@needs_core
@seeded
@given(VALUES, st.booleans(), st.sampled_from([None, 1]))
def test_it_takes_what_json_dumps_writes(value, ensure_ascii, indent):
    text = json.dumps([value], ensure_ascii=ensure_ascii, indent=indent)
    assert repr(parse_usual_json(text)) == repr([value])


@needs_core
@seeded
@given(VALUES, st.randoms(use_true_random=False))
def test_it_takes_nothing_that_the_general_way_refuses(value, random):
    text = json.dumps(value)
    for _ in range(20):
        at = random.randrange(len(text) + 1)
        assert_agrees(text[:at])
        assert_agrees(text[:at] + random.choice(["", *PIECES]) + text[at + random.randrange(2) :])


@needs_core
@seeded
@given(st.from_regex(r"-?[0-9]{1,21}(\.[0-9]{1,18})?([eE][-+]?[0-9]{1,3})?", fullmatch=True))
def test_numbers_round_as_in_python(text):
    assert_agrees(text)


@pytest.mark.parametrize(
    "text",
    [
        *[
            '{"a": 1, "a": 2}',
            '{"a": 1, "\\u0061": 2}',
            "1e999",
            "1e-999",
            "0." + "0" * 400 + "1",
            str(2**63),
        ],
        *[
            '"\\ud83d"',
            '"\\ude00"',
            '"\\ud83d\\u0041"',
            '"\ud83d"',
            "[" * 100 + "]" * 100,
            "\ufeff1",
            "1 2",
            "",
        ],
    ],
)
def test_it_declines_what_needs_a_check(text):
    assert parse_usual_json(text) is None


@seeded
@given(stored_records)
def test_the_quick_way_of_writing_gives_the_same_text(record):
    write(record, file := io.BytesIO())
    assert file.getvalue().decode() == to_json(record) + "\n"


@pytest.fixture(params=["kept", "scanned"])
def lines(request, tmp_path, monkeypatch):
    if request.param == "scanned":
        monkeypatch.setattr(text_files, "LARGE", 100)
    path = tmp_path / "a.jsonl"
    path.write_text("".join(f'{{"id": {number}, "tags": [["a"]]}}\n' for number in range(6000)))
    return path


def test_each_pass_gives_records_of_its_own(lines):
    with ev.Reader(lines) as reader:
        for record in reader:
            record["tags"].clear()
        assert list(reader) == [{"id": number, "tags": [["a"]]} for number in range(6000)]


def test_limits_and_types_still_apply(lines):
    with pytest.raises(ev.LimitError), ev.Reader(lines, limits=ev.Limits(max_depth=2)) as reader:
        list(reader)
    with open(lines, "a") as file:
        file.write("[]\n")
    with pytest.raises(ev.ValidationError, match="line 6001"), ev.Reader(lines, type=dict) as reader:
        list(reader)


def test_a_large_file_gives_the_records_before_a_mistake(tmp_path, monkeypatch):
    monkeypatch.setattr(text_files, "LARGE", 4)
    (path := tmp_path / "a.jsonl").write_text("1\n2\n3\n{oops}\n5\n")
    found = []
    with pytest.raises(ev.DecodeError, match="line 4"), ev.Reader(path) as reader:
        for record in reader:
            found.append(record)
    assert found == [1, 2, 3]


@pytest.mark.parametrize("odd", [np.array(["cat", "dog"]), {7: 0.5}, np.ones((2, 3)).T])
def test_a_loss_in_a_late_record_is_still_reported(odd):
    losses, file = Losses("jsonl", are_allowed=True), io.BytesIO()
    records = [as_loaded({"odd": odd, "x": x}) for x in (1.0, 2.0, 3.0, math.nan)]
    write_checked(records, file, losses, {})
    assert "odd" in str(losses) and "of x" in str(losses)
    assert file.getvalue().decode().splitlines() == list(map(to_json, records))


def test_records_are_written_alike_once_the_summary_is_full():
    losses, file = Losses("jsonl", are_allowed=True), io.BytesIO()
    records = [{number: b"cat"} for number in range(20)]
    write_checked(records, file, losses, {})
    assert str(losses).endswith("; and more")
    assert file.getvalue().decode().splitlines() == [f'{{"{number}": "Y2F0"}}' for number in range(20)]


def test_only_an_integer_that_is_too_long_for_decimal_is_a_loss():
    losses = Losses("jsonl", are_allowed=False)
    write_checked([[2**64], [-(2**70)]], io.BytesIO(), losses, {})
    with pytest.raises(ev.EncodeError, match="would lose"):
        write_checked([[2**64], [2**20_000]], io.BytesIO(), losses, {})
