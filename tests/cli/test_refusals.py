"""By default a command loses nothing, and guesses nothing."""

import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import evalue_codec as ev
from evalue_codec._outputs.folders import filling_folder
from tests.support.helpers import assert_same, written
from tests.support.interrupts import at_every_moment

INPUTS = {"input_ids": np.arange(4), "attention_mask": np.ones(4, np.int64)}
CHANNELS_LAST = np.arange(24, dtype="f4").reshape(1, 3, 4, 2).transpose(0, 3, 1, 2)


def raw_folder(**files):
    os.mkdir("raw")
    for name, array in files.items():
        Path(f"raw/{name}.bin").write_bytes(array.tobytes())


@pytest.mark.parametrize(
    "names", [("input_ids", "attention_mask"), ("out_9", "out_10"), ("0-ids", "1-mask"), ("0", "1")]
)
def test_raw_files_are_matched_by_name_or_number(evalue, names):
    ev.save(INPUTS, "like.ev")
    raw_folder(**dict(zip(names, INPUTS.values(), strict=True)))
    assert evalue("convert", "raw/", "out.ev", "--like", "like.ev").status == 0
    assert_same(ev.load("out.ev"), INPUTS)


@pytest.mark.parametrize("names", [("ids", "mask"), ("0-attention_mask", "1-other"), ("a1", "b2")])
def test_raw_files_whose_names_do_not_tell_are_refused(evalue, names):
    ev.save(INPUTS, "like.ev")
    raw_folder(**dict(zip(names, INPUTS.values(), strict=True)))
    evalue("convert", "raw/", "out.ev", "--like", "like.ev").assert_fails("cannot tell which")


def test_another_order_than_c_must_be_stated_in_both_directions(evalue):
    ev.save(CHANNELS_LAST, "a.ev")
    evalue("convert", "a.ev", "a.bin").assert_fails("--layout")
    assert evalue("convert", "a.ev", "a.bin", "--layout", "C").status == 0
    evalue("convert", "a.bin", "b.ev", "--like", "a.ev").assert_fails("--layout")
    assert evalue("convert", "a.bin", "b.ev", "--like", "a.ev", "--layout", "C").status == 0
    assert np.array_equal(ev.load("b.ev"), CHANNELS_LAST)


@pytest.mark.parametrize(
    ("records", "output"),
    [
        ([{1: "a", "1": "b"}], "out.json"),
        ([b"bytes"], "out.json"),
        ([{"x": np.ones(2), "text": "kept?"}], "out.npz"),
        ([{"x": np.ones(2), "id": 1}, {"x": np.ones(2), "id": 2}], "out.npy"),
        ([[2**53 + 1, 0.5]], "out.npy"),
    ],
)
def test_get_needs_lossy_as_convert_does(evalue, records, output):
    Path("a.ev").write_bytes(written(records))
    evalue("get", "a.ev", ".", "-o", output).assert_fails("--lossy")
    assert os.listdir() == ["a.ev"]
    assert evalue("get", "a.ev", ".", "-o", output, "--lossy").status == 0


@pytest.mark.parametrize(
    "arguments",
    [
        "view a.ev -o a.ev",
        "view a.ev -o link.html",
        "convert a.ev a.ev --record 0",
        "convert a.ev link.html --to jsonl",
        "get a.ev n -o ./a.ev",
        "convert . a.ev --record 1",
        "diff a.ev a.ev -o a.ev",
    ],
)
def test_no_command_replaces_its_input_with_less(evalue, arguments):
    data = written({"n": number} for number in range(3))
    Path("a.ev").write_bytes(data)
    os.symlink("a.ev", "link.html")
    assert evalue(*arguments.split()).status == 2
    assert Path("a.ev").read_bytes() == data


def test_a_whole_file_may_be_compressed_in_place(evalue):
    ev.save(np.zeros(9000), "a.ev")
    assert evalue("convert", "a.ev", "a.ev", "--compress").status == 0
    assert os.path.getsize("a.ev") < 1000
    assert_same(ev.load("a.ev"), np.zeros(9000))


def test_converting_into_a_private_folder_again_keeps_it_private(evalue):
    ev.save([np.ones(2)], "one.ev")
    ev.save([np.ones(2), np.ones(3)], "two.ev")
    evalue("convert", "one.ev", "raw/")
    os.chmod(next(Path("raw").iterdir()), 0o600)
    assert evalue("convert", "two.ev", "raw/").status == 0
    assert [stat.S_IMODE(file.stat().st_mode) for file in Path("raw").iterdir()] == [0o600, 0o600]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("has_old", [False, True])
def test_an_interrupt_leaves_a_folder_old_or_new(tmp_path, has_old):
    def fill(folder, content):
        with filling_folder(str(folder), (".bin",)) as create:
            for name in "abc":
                with create(f"{name}.bin") as file:
                    file.write(content)

    def prepare():
        folders.append(tmp_path / str(len(folders)) / "raw")
        if has_old:
            fill(folders[-1], b"old")

    folders = []
    for _ in at_every_moment(lambda: fill(folders[-1], b"new"), prepare):
        if has_old or folders[-1].parent.exists():
            assert [file.read_bytes() for file in folders[-1].iterdir()] in ([b"old"] * 3, [b"new"] * 3)


def test_a_star_in_the_output_stands_for_shards(evalue):
    Path("a.jsonl").write_text("1\n2\n3\n")
    assert evalue("convert", "a.jsonl", "out/p-*.ev").status == 0
    assert os.listdir("out") == ["p-00000.ev"]
    assert list(ev.datasets.RecordDataset("out")) == [1, 2, 3]
    evalue("convert", "a.jsonl", "out/p-*.ev").assert_fails("is there already")


def test_ctrl_c_while_the_command_is_being_imported():
    code = """if True:
        import os, signal, sys
        from evalue_codec.__main__ import main
        sys.addaudithook(
            lambda event, details: event == "import" and details[0] == "click" and os.kill(os.getpid(), 2)
        )
        main()
    """
    result = subprocess.run([sys.executable, "-c", code, "--help"], capture_output=True)
    assert (result.returncode, result.stderr) == (128 + signal.SIGINT, b"")


@pytest.mark.parametrize("arguments", [["--help"], ["get", "--help"], ["--version"]])
def test_help_into_a_closed_pipe(arguments):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "evalue_codec", *arguments]
    result = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (result.returncode, result.stderr) == (141, b"")
