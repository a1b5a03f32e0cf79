"""`type=` wherever values are read."""

import io
import pickle

import pytest

import evalue_codec as ev
from tests.codec.typed.classes import Request, Span
from tests.support.helpers import Pipe, run_python, saved, written


def test_every_reader_takes_a_type(path):
    values = [Request("a"), Request("b" * 300_000), {"prompt": 1}, Request("c")]
    path.write_bytes(written(values))
    reader = pickle.loads(pickle.dumps(ev.Reader(path, type=Request)))
    assert [reader[1], *reader.take([3, 0])] == [values[1], values[3], values[0]]
    assert ev.datasets.RecordDataset(path, type=Request)[3] == values[3]
    assert ev.load(io.BytesIO(saved(values[0])), type=Request) == values[0]
    assert ev.executorch.loads(ev.executorch.dumps(1), type=float) == 1.0
    streamed = ev.Reader(Pipe(path.read_bytes(), 9999), type=Request)
    for read in (
        lambda: reader[2],
        lambda: reader.take([0, 2]),
        lambda: list(reader),
        lambda: list(streamed),
    ):
        with pytest.raises(ev.ValidationError, match=r"record 2: byte \d+: prompt: expected str"):
            read()


def test_a_channel_goes_on_after_a_message_of_the_wrong_type():
    first, second = ev.ipc.pipe(type=Request)
    with first, second:
        first.send({"prompt": 1}), first.send(Request("a"))
        with pytest.raises(ev.ValidationError):
            second.recv()
        assert second.recv() == Request("a")
    first, second = ev.ipc.pipe()
    with first, second:
        first.send(Span(1, 2))
        assert type(second.recv(type=Span)) is Span


def test_a_type_checker_infers_the_result(tmp_path):
    (program := tmp_path / "program.py").write_text("""
from typing import Any, assert_type
import evalue_codec as ev

def use(plain: ev.Reader, channel: ev.ipc.Channel) -> None:
    assert_type(ev.loads(b"", type=list[int]), list[int])
    assert_type(ev.load("a.ev", type=dict[str, float], select="a", framework="torch"), dict[str, float])
    assert_type(ev.Reader("a.ev", type=int).take([0]), list[int])
    assert_type(channel.recv(type=str), str)
    assert_type([ev.loads(b""), ev.load("a.ev"), ev.Reader("a.ev")[0], plain[0]][0], Any)
    ev.loads(b"", type=int | None)
""")
    run_python(
        "import sys, mypy.main; mypy.main.main(args=[sys.argv[1], '--follow-imports=silent'])", program
    )
