"""A process on release 1, whose Python sources are in v1/package.zip, talks to this one."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import evalue_codec as ev
from tests.helpers import fingerprint
from tests.ipc.peers import MESSAGES, is_shared

ECHO = """
import sys, evalue_codec as ev
assert not hasattr(ev.ipc, "serve")
with ev.ipc.connect(sys.argv[1], shared_memory=sys.argv[2] == "True") as channel:
    for value in channel:
        channel.send(value)
"""


@pytest.mark.parametrize("ours", [False, True])
@pytest.mark.parametrize("theirs", [False, True])
def test_messages_go_both_ways(tmp_path, ours, theirs):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).with_name("v1") / "package.zip")}
    command = [sys.executable, "-Wignore", "-c", ECHO, "s", str(theirs)]
    with (
        ev.ipc.listen(tmp_path / "s", shared_memory=ours) as listener,
        subprocess.Popen(command, cwd=tmp_path, env=environment) as old,
        listener.accept(60) as channel,
    ):
        for message in [*MESSAGES, *range(50), *MESSAGES]:
            channel.send(message)
            assert fingerprint(channel.recv(60)) == fingerprint(message)
        channel.send(np.ones(100_000))
        assert is_shared(channel.recv(60)) == (ours and theirs)
    assert old.returncode == 0
