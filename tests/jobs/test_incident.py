"""The incident of docs/logs.md gives the same answers in Python as in the command, at each step."""

import contextlib
import json
import re
import shutil
from pathlib import Path

import pytest

import evalue_codec as ev
from tests.support.helpers import ROOT

ODD = "nonfinite(embedding)"


def test_python_gives_the_commands_answers(evalue):
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/logs.md").read_text("utf-8"), re.DOTALL)[1], {})
    for copy in ("text", "json"):
        shutil.copytree("logs", f"{copy}/logs")

    with pytest.raises(ev.TruncatedError) as refusal:
        ev.Reader("logs/")
    place = f"record {refusal.value.record}: byte {refusal.value.offset}: "
    evalue("inspect", "logs/", "--schema").assert_fails(f"logs/w1-00000.ev: {place}")
    assert "`ev.recover`" in str(refusal.value)
    found = ev.verify("logs/", check=False)
    assert not found
    assert evalue("verify", "logs/")[:2] == (1, f"{found}\n".encode())
    assert evalue("verify", "logs/", "--json").json == found.data

    report = ev.recover("logs/", in_place=True, check=False)
    with contextlib.chdir("text"):
        result = evalue("recover", "logs/", "--in-place")
    with contextlib.chdir("json"):
        assert evalue("recover", "logs/", "--in-place", "--json").json == report.data
    assert (result.status, bool(report)) == (3, False)
    assert result.text + result.messages.removeprefix("evalue: ") == f"{report}\n"
    assert Path("logs/w1-00000.ev").read_bytes() == Path("text/logs/w1-00000.ev").read_bytes()

    with ev.Reader("logs/") as logs:
        for option in ("schema", "nonfinite"):
            description = ev.describe(logs, **{option: True})
            result = evalue("inspect", "logs/", f"--{option}")
            assert result.text + result.messages.removeprefix("evalue: ") == f"{description}\n"
            assert evalue("inspect", "logs/", f"--{option}", "--json").json == description.data
        assert evalue("hash", "logs/", "--json").json["digest"] == ev.digest(logs)

    lines = evalue("get", "logs/", ".", "--where", ODD, "--fields", "id,user.id").text.splitlines()
    with ev.Reader("logs/", where=ODD, fields=["id", "user.id"]) as odd:
        assert list(map(json.loads, lines)) == list(odd)
    assert len(lines) == 3

    ev.convert("logs/", "python.ev", where=ODD, drop="user.email")
    assert evalue("convert", "logs/", "command.ev", "--where", ODD, "--drop", "user.email").status == 0
    assert Path("python.ev").read_bytes() == Path("command.ev").read_bytes()
    ev.convert("python.ev", "python.evt", record=0)
    assert Path("python.evt").read_bytes() == evalue("text", "command.ev", "--record", "0").data
