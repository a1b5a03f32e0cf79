"""The command, as a fixture."""

import io
import json
import sys
import warnings
from typing import NamedTuple

import pytest

from evalue_codec import _cli


class Result(NamedTuple):
    status: int
    data: bytes
    messages: str

    @property
    def text(self):
        return self.data.decode()

    @property
    def json(self):
        return json.loads(self.data)

    def assert_fails(self, cause):
        assert (self.status, self.messages.count("\n")) == (2, 1), self
        assert self.messages.startswith("evalue: error: ")
        assert cause in self.messages


@pytest.fixture
def evalue(tmp_path, monkeypatch, capsysbinary):
    """Runs the command in this process, in an empty folder, at 80 columns."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "argv", ["evalue", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with warnings.catch_warnings():
            status = _cli._run()
        data, messages = capsysbinary.readouterr()
        return Result(status, data, messages.decode())

    return run
