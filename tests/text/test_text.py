import codecs
import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalue_codec as ev
from evalue_codec._format.dtypes import DTYPES, numpy_dtype
from evalue_codec._frames.round_trip import as_loaded
from evalue_codec._text.writing import as_text
from fuzz import targets
from tests.support import strategies
from tests.support.everyday import everything
from tests.support.helpers import ROOT, from_text, written


@given(strategies.values)
def test_every_value_comes_back_bit_for_bit(value):
    text = as_text(as_loaded(value))
    (found,) = from_text(text.encode())
    assert ev.dumps(found) == ev.dumps(value)
    assert as_text(found) == text
    assert all(map(str.isprintable, text.split("\n")))


@pytest.mark.parametrize(
    "code", [code for code, dtype in DTYPES.items() if dtype.size <= 2], ids=lambda code: DTYPES[code].name
)
def test_every_bit_pattern_of_the_narrow_dtypes(code):
    size = DTYPES[code].size
    tensor = np.arange(256**size, dtype=f"<u{size}").view(numpy_dtype(code))
    assert ev.dumps(from_text(as_text(tensor).encode())[0]) == ev.dumps(tensor)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8"])
def test_random_bits_of_the_wide_dtypes(dtype):
    tensor = np.frombuffer(np.random.default_rng(0).bytes(400_000), dtype)
    assert from_text(as_text(tensor).encode())[0].tobytes() == tensor.tobytes()


@given(strategies.mutations(strategies.values.map(lambda value: as_text(as_loaded(value)).encode())))
def test_any_text_is_read_exactly_or_refused(data):
    targets.text(data)


@pytest.mark.torch
def test_a_file_comes_back_byte_for_byte(evalue):
    tied = np.arange(5000, dtype="f4").reshape(50, 100).T
    records = [
        everything(),
        {"a": tied, "b": [tied], "c": tied.copy(), "bytes": bytes(range(256)) * 20},
        None,
    ]
    Path("a.ev").write_bytes(written(records, metadata={"w": np.eye(2), "by": "me"}))
    assert evalue("convert", "a.ev", "a.evt").status == 0
    assert evalue("convert", "a.evt", "b.ev").status == 0
    assert Path("b.ev").read_bytes() == Path("a.ev").read_bytes()
    assert evalue("diff", "a.ev", "a.evt").status == 0
    assert evalue("text", "a.ev").data == Path("a.evt").read_bytes()


def test_the_specs_example_is_what_the_writer_gives(evalue):
    example = (ROOT / "spec/text.md").read_text("utf-8").split("```evt\n")[1].split("```")[0]
    assert evalue("text", "-", stdin=example.encode()).text == example


def test_floats_are_as_short_as_their_dtype_allows():
    assert as_text(np.array([0.1, 16777216, 1e-45], "f4")) == "float32[3] [0.1, 16777216.0, 1e-45]"
    assert as_text(np.array([0.1, 65504], "f2")) == "float16[2] [0.1, 65504.0]"


@pytest.mark.parametrize(
    "save",
    [lambda text: codecs.BOM_UTF8 + text, lambda text: text.replace(b"\n", b"\r\n"), bytes.rstrip],
)
def test_as_editors_save_it(evalue, save):
    ev.save({"text": "é\r\nb\n", "w": np.eye(9)}, "a.ev")
    Path("a.evt").write_bytes(save(evalue("text", "a.ev").data))
    assert evalue("diff", "a.ev", "a.evt").status == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('"é"'.encode("utf-16"), "line 1: this is not UTF-8; save the file in that encoding"),
        (b'{\n  "a": 1\n  "b": 2,\n}', "line 3, column 3: expected , or the } of what starts on line 1"),
        (b'{\n  "a": true,\n}', "line 2, column 8: expected a value, such as None, True"),
        (b'["a]', "line 1, column 2: this text has no closing quote"),
        (
            b"float32[3] [\n 1.0, 2.0,\n]",
            "line 3, column 1: the shape says 3 items here, and there are 2 from line 1",
        ),
        (b"int8[3] [\n 1,\n 200, 3,\n]", "line 3: int8 cannot hold 200"),
        (b"float32[2] [\n 1,\n 1.2.3]", "line 3: expected a number, found '1.2.3'"),
    ],
)
def test_a_mistake_gets_its_line_and_its_cause(evalue, text, message):
    Path("a.evt").write_bytes(text)
    evalue("convert", "a.evt", "a.ev").assert_fails(f"a.evt: not a valid evt file: {message}")
    assert not Path("a.ev").exists()


@given(st.integers(0, 5), st.integers(0, 19))
def test_one_element_changes_one_line(row, column):
    before = np.random.default_rng(0).standard_normal((6, 20), "f4")
    after = before.copy()
    after[row, column] = 1
    (changed,) = set(as_text(after).splitlines()) - set(as_text(before).splitlines())
    assert changed.endswith(f"# [{row}, {column // 8 * 8}]")


def test_the_abridged_form(evalue):
    large = np.arange(2000, dtype="f4")
    ev.save({"large": large, "small": np.arange(3), "bytes": bytes(2000)}, "a.ev")
    text = evalue("text", "a.ev", "--abridge").text
    assert all(
        part in text for part in (ev.digest(large), ev.digest(bytes(2000)), '"max": 1999.0', "[0, 1, 2]")
    )
    evalue("convert", "-", "b.ev", stdin=text.encode()).assert_fails(
        "line 4, column 26: this text is abridged"
    )


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_git_shows_a_change_of_one_element(tmp_path):
    def git(*arguments):
        settings = ["user.name=test", "user.email=test@localhost"]
        settings.append(f"diff.ev.textconv={sys.executable} -m evalue_codec text --abridge")
        options = [word for setting in settings for word in ("-c", setting)]
        environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
        return subprocess.check_output(
            ["git", *options, *arguments], cwd=tmp_path, env=environment, text=True
        )

    golden = {"logits": np.zeros((4, 16), "f4"), "hidden": np.zeros((64, 64), "f4")}
    (tmp_path / ".gitattributes").write_text("*.ev diff=ev\n")
    ev.save(golden, tmp_path / "golden.ev")
    git("init", "-q")
    git("add", ".")
    golden["logits"][2, 9] = 0.25
    golden["hidden"][5, 5] = -0.0
    ev.save(golden, tmp_path / "golden.ev")
    added = [line for line in io.StringIO(git("diff")) if line.startswith("+ ")]
    assert [line[1:].strip() for line in added if "min" not in line and "max" not in line] == [
        "0.0, 0.25, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0,  # [2, 8]",
        f'"digest": "{ev.digest(golden["hidden"])}",',
    ]
