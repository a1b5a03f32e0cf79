"""What is written arrives whole, or the status says that it did not."""

import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import evalue_codec as ev


def run_limited(limit, value, *arguments, **options):
    def lower():
        resource.setrlimit(limit, (value, value))

    command = [sys.executable, "-m", "evalue_codec", *arguments]
    return subprocess.run(command, preexec_fn=lower, stderr=subprocess.PIPE, text=True, **options)


def test_a_folder_gets_numbers_too(evalue):
    ev.save({"args": (np.ones(2, "f4"), 3)}, "g.ev")
    assert evalue("get", "g.ev", "args", "-o", "out/").status == 0
    assert [path.read_bytes() for path in sorted(Path("out").iterdir())] == [
        np.ones(2, "f4").tobytes(),
        bytes([3, *[0] * 7]),
    ]


@pytest.mark.parametrize("unbuffered", ["1", ""])
@pytest.mark.parametrize("arguments", ["get a.ev .", "convert a.ev - --to npy", "inspect a.ev --stats"])
def test_a_full_disk_is_trouble(evalue, arguments, unbuffered):
    ev.save(np.arange(9), "a.ev")
    with open("out", "wb") as file:
        file.write(bytes(995))
        file.flush()
        environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
        result = run_limited(resource.RLIMIT_FSIZE, 1000, *arguments.split(), stdout=file, env=environment)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "too large" in result.stderr


def test_more_files_than_may_be_open(evalue):
    ev.save([np.full(2, number) for number in range(300)], "a.ev")
    os.mkdir("shards")
    for number in range(300):
        ev.save(np.full(9000, number), f"shards/{number:03}.ev", sync=False)
    for arguments in (
        "convert a.ev raw/",
        "diff a.ev raw/ --like a.ev",
        "convert shards all.ev",
        "verify shards",
    ):
        assert (
            run_limited(resource.RLIMIT_NOFILE, 64, *arguments.split(), stdout=subprocess.DEVNULL).returncode
            == 0
        )
    assert len(os.listdir("raw")) == 300
