"""The C and Java libraries write the bytes that Python writes."""

import re
import subprocess

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evalue_codec as ev
from fuzz import against_c
from tests.support.helpers import ROOT, built, flipped, saved, written
from tests.support.strategies import mutations, tensors, values

LANGUAGES = pytest.mark.parametrize("language", ["c", pytest.param("java", marks=pytest.mark.java)])
large = tensors().map(lambda small: np.resize(small, (1100, 1, 4)).transpose(2, 1, 0))
records = values | st.lists(large, max_size=3).map(lambda blobs: {"blobs": blobs, "tied": blobs[::-1]})


def rewrite(language, folder, data):
    (folder / "in.ev").write_bytes(data), (folder / "out.ev").write_bytes(b"old")
    result = subprocess.run(
        [built(f"{language}/rewrite"), "in.ev", "out.ev"], cwd=folder, capture_output=True
    )
    assert len(list(folder.iterdir())) == 2
    return result.returncode, (folder / "out.ev").read_bytes()


@LANGUAGES
def test_the_bytes_equal_pythons(language, tmp_path):
    """All the values go into one file, since Java is slow to start."""
    drawn = []
    settings(max_examples=400)(given(records)(lambda value: drawn.append(value)))()
    assert rewrite(language, tmp_path, written(drawn)) == (0, written(drawn))
    assert rewrite(language, tmp_path, ev.dumps(drawn)) == (0, ev.dumps(drawn))


@LANGUAGES
def test_joined_and_unfinished_files_become_one_finished_file(language, tmp_path):
    assert rewrite(language, tmp_path, saved(1) + saved("é") + saved([])[:64]) == (0, written([1, "é", []]))


@LANGUAGES
def test_bad_input_gives_status_2_and_leaves_the_output(language, tmp_path):
    good = written([1, np.zeros(5000)])
    for bad in (good[:-1], flipped(good, 999), b"junk", b"\x0b\x7f", saved(np.zeros(5000), compress="zstd")):
        assert rewrite(language, tmp_path, bad) == (2, b"old")


@LANGUAGES
def test_without_zstd_a_pack_is_refused(language, tmp_path):
    assert rewrite(language, tmp_path, saved(1) + written(range(100), compress="zstd")) == (2, b"old")


EXPAND = """
import com.github.luben.zstd.Zstd;
import evalue.codec.*;

class Expand {
  public static void main(String[] names) throws Exception {
    ReadOptions options = ReadOptions.DEFAULT.withZstd(Zstd::decompress);
    EvReader reader = new EvReader(new java.io.File(names[0]), options);
    try (EvWriter writer = new EvWriter(System.out, reader.metadata())) {
      for (EValue record; (record = reader.next()) != null; ) writer.write(record);
      for (int number = reader.size() - 1; number >= 0; number -= 97) writer.write(reader.get(number));
    }
  }
}
"""


@pytest.mark.java
def test_java_with_zstd_reads_the_packs_that_python_writes(tmp_path):
    log = [
        {
            "id": n,
            "ms": n / 7,
            "model": f"v{n % 3}",
            "text": "é" * (n % 50),
            "ids": np.arange(n % 9, dtype="i4"),
        }
        for n in range(3000)
    ]
    settings(max_examples=300)(given(records)(lambda value: log.append(value)))()
    (tmp_path / "in.ev").write_bytes(written(log, compress="zstd"))
    (tmp_path / "Expand.java").write_text(EXPAND)
    jars = f"{built('java/evalue-codec.jar')}:/usr/share/java/zstd-jni.jar"
    expanded = subprocess.check_output(["java", "-cp", jars, "Expand.java", "in.ev"], cwd=tmp_path)
    assert expanded == written(log + log[::-97])


def test_references_that_differ_are_found_among_more_blobs_than_c_has_slots():
    arrays = [np.zeros(4096, "u1") for _ in range(70)]
    frame = saved(arrays + arrays[-1:])
    against_c.file(frame + b"\1")
    changed = frame.replace(b"\x45\0\2\1\x80\x20\x45", b"\x45\1\2\1\x80\x20\x45")
    assert changed != frame and against_c.described(True, against_c.repaired(changed + b"\0")) == {
        "error": "invalid"
    }


@given(mutations(values.map(ev.dumps)), mutations(records.map(saved)))
def test_c_and_python_agree_on_damaged_bytes(bare, framed):
    against_c.value(bare)
    against_c.file(framed + b"\0")


@pytest.mark.java
def test_java_uses_only_what_android_api_23_has():
    """Android's class library cannot be installed. Look a new method up in its reference, then list it."""
    classes = built("java/rewrite").with_name("classes").rglob("*.class")
    listing = subprocess.run(
        ["javap", "-c", "-p", *classes], capture_output=True, text=True, check=True
    ).stdout
    used = set(re.findall(r"// (?:Interface)?Method (java\S+)", listing))
    assert used == set((ROOT / "java/api-23.txt").read_text().split()) and "InvokeDynamic" not in listing
