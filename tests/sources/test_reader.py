"""`Reader` on folders, globs, lists and streams, with `where`, `fields` and `drop`."""

import dataclasses
import datetime
import gzip
import io
import os
import pickle
import threading
import tracemalloc

import numpy as np
import pytest

import evalue_codec as ev
from tests.support.helpers import Pipe, assert_same, flipped, written


@dataclasses.dataclass
class User:
    id: int
    email: str = ""


@dataclasses.dataclass
class Request:
    id: int
    user: User


def request(number):
    return {
        "id": number,
        "status": 500 if number % 7 == 3 else 200,
        "user": {"id": number % 5, "email": f"user{number}@example.org"},
        "day": datetime.date(2026, 1, 1 + number % 28),
        "x": np.full(20_000 if number % 10 == 0 else 2, number, "f4"),
    }


RECORDS = [request(number) for number in range(40)]
FAILED = [record for record in RECORDS if record["status"] == 500]


@pytest.fixture(autouse=True)
def logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ev.datasets.ShardWriter("logs/w-*.ev", max_bytes=100_000) as writer:
        for record in RECORDS:
            writer.write(record)
    assert len(writer.paths) > 2
    (tmp_path / "all.ev").write_bytes(written(RECORDS))
    (tmp_path / "small.ev").write_bytes(written(RECORDS, compress="zstd"))
    ev.convert("all.ev", "all.evt")


SEEKABLE = {
    "file": lambda: "all.ev",
    "compressed": lambda: "small.ev",
    "folder": lambda: "logs",
    "glob": lambda: "logs/w-*.ev",
    "list": lambda: sorted(f"logs/{name}" for name in os.listdir("logs")),
    "generator": lambda: (f"logs/{name}" for name in sorted(os.listdir("logs"))),
    "object": lambda: io.BytesIO(written(RECORDS)),
    "gzip": lambda: gzip.open(io.BytesIO(gzip.compress(written(RECORDS), 1))),
    "text": lambda: "all.evt",
}
STREAMS = {
    "pipe": lambda: Pipe(written(RECORDS), 5000),
    "buffered": lambda: io.BufferedReader(Unseekable(written(RECORDS))),
}


class Unseekable(io.RawIOBase):
    def __init__(self, data):
        self.readinto = io.BytesIO(data).readinto

    def readable(self):
        return True


@pytest.mark.parametrize("source", SEEKABLE | STREAMS)
def test_every_source_gives_the_same_records(source):
    def read(**options):
        with ev.Reader((SEEKABLE | STREAMS)[source](), **options) as reader:
            return list(iter(reader))

    assert_same(read(), RECORDS)
    assert_same(read(where="status == 500"), FAILED)
    assert read(fields=["user.id", "error?"]) == [{"user": {"id": one["user"]["id"]}} for one in RECORDS]
    assert read(where=["status == 500", "id > 5"], drop="x,user.email,day") == [
        {"id": one["id"], "status": 500, "user": {"id": one["user"]["id"]}} for one in FAILED[1:]
    ]
    assert read(where="id == 10", drop=["user.email"], type=Request) == [Request(10, User(0))]


@pytest.mark.parametrize("source", SEEKABLE)
def test_only_the_matches_count(source):
    with ev.Reader(SEEKABLE[source](), where="status == 500") as reader:
        assert (len(reader), list(reader.numbers)) == (len(FAILED), [one["id"] for one in FAILED])
        assert_same(list(reader), FAILED)
        assert_same(
            [reader[1], reader[-1], reader[1:4], reader[::-2]],
            [FAILED[1], FAILED[-1], FAILED[1:4], FAILED[::-2]],
        )
        assert_same(reader.take([2, 0, 2]), [FAILED[2], FAILED[0], FAILED[2]])
        assert reader.lazy(1)["id"] == 10
        with pytest.raises(IndexError, match="6 meet the condition"):
            reader[6]


@pytest.mark.parametrize("source", SEEKABLE)
def test_indexing_with_no_query(source):
    with ev.Reader(SEEKABLE[source]()) as reader:
        assert_same([len(reader), reader[-1], reader[8:23]], [40, RECORDS[-1], RECORDS[8:23]])
        assert_same(reader.take([39, -40, 20]), [RECORDS[39], RECORDS[0], RECORDS[20]])
        assert (reader[5:5], reader.take([]), reader.finished) == ([], [], True)
        with pytest.raises(IndexError):
            reader[40]


@pytest.mark.parametrize(
    "options", [{"where": "stauts == 1"}, {"fields": "user.emial"}, {"drop": "user.emial"}]
)
@pytest.mark.parametrize("source", SEEKABLE | STREAMS)
def test_a_misspelt_path_is_an_error(source, options):
    with pytest.raises(ev.PathError, match="no record has"):
        list(ev.Reader((SEEKABLE | STREAMS)[source](), **options))


@pytest.mark.parametrize("source", ["file", "folder", "pipe"])
def test_torch_tensors_and_registered_classes_come_through_a_query(source):
    import torch

    registry = ev.Registry()
    registry.register(User)
    tied = torch.ones(5000)
    values = [{"id": number, "user": User(number), "a": tied, "b": tied} for number in range(3)]
    os.mkdir("one")
    with open("one/a.ev", "wb") as file:
        file.write(data := written(values, registry=registry))
    file = {"file": "one/a.ev", "folder": "one", "pipe": Pipe(data, 9999)}[source]
    (found,) = iter(ev.Reader(file, where="user.id == 1", framework="torch", registry=registry))
    assert found["user"] == User(1) and found["a"] is found["b"] and torch.equal(found["a"], tied)


def test_an_error_of_type_names_the_record():
    with pytest.raises(ev.ValidationError, match="record 3: id: expected str"):
        list(iter(ev.Reader("logs", where="status == 500", fields="id", type=dict[str, str])))


@pytest.mark.parametrize("source", ["file", "folder", "glob", "generator", "text"])
def test_it_pickles_as_its_names_and_options(source):
    with ev.Reader(SEEKABLE[source](), where=iter(["status == 500"]), fields=iter(["id"])) as reader:
        data = pickle.dumps(reader)
    os.chdir("logs")
    assert pickle.loads(data)[:] == [{"id": one["id"]} for one in FAILED]


def test_damage_in_a_shard_names_it_and_spares_the_others():
    with open("logs/w-00001.ev", "r+b") as file:
        data = flipped(file.read(), 50)
        file.seek(0)
        file.write(data)
    with ev.Reader("logs", fields="id") as reader:
        assert reader[-1] == {"id": 39}
        with pytest.raises(ev.ChecksumError, match=r"\(in logs/w-00001.ev\)$"):
            list(reader)


def test_an_unfinished_shard_is_refused_unless_that_is_allowed():
    os.truncate("logs/w-00000.ev", os.path.getsize("logs/w-00000.ev") - 64)
    with pytest.raises(ev.TruncatedError, match="unfinished=True.*w-00000"):
        ev.Reader("logs")
    with ev.Reader("logs", unfinished=True) as reader:
        assert (len(reader), reader.finished) == (40, False)


def test_a_folder_has_the_records_that_it_had_when_it_was_opened():
    with ev.Reader("logs") as reader, ev.Reader("logs", where="id >= 0") as chosen:
        with ev.Writer("logs/w-00000.ev", "a") as writer:
            writer.write(request(99))
        assert_same([list(iter(reader)), list(iter(chosen))], [RECORDS, RECORDS])
    with ev.Reader("logs") as reader:
        ev.save(request(1), "logs/w-00001.ev")
        with pytest.raises(OSError, match="w-00001.ev"):
            list(reader)


def test_a_closed_reader_keeps_no_file_open():
    before = len(os.listdir("/proc/self/fd"))
    with ev.Reader("logs", where="id > 3", fields="x") as reader:
        reader.take(range(len(reader)))
    assert len(os.listdir("/proc/self/fd")) == before
    with pytest.raises(ValueError, match="closed"):
        reader[0]


@pytest.mark.parametrize("source", ["folder", "text"])
def test_threads_share_it(source):
    found = {}

    def read(seed):
        numbers = np.random.default_rng(seed).permutation(40).tolist()
        found[seed] = [reader[number]["id"] for number in numbers] == numbers

    with ev.Reader(SEEKABLE[source](), drop="x") as reader:
        threads = [threading.Thread(target=read, args=(seed,)) for seed in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert found == dict.fromkeys(range(4), True)


def test_random_access_to_a_table_takes_linear_time(monkeypatch):
    from evalue_codec._convert import arrow

    ev.convert("all.ev", "all.arrow", fields="id")
    passes, real = [], arrow.rows_of
    monkeypatch.setattr(arrow, "rows_of", lambda *arguments: passes.append(1) or real(*arguments))
    with ev.Reader("all.arrow") as reader:
        assert [reader[number]["id"] for number in range(39, -1, -1)] == list(range(39, -1, -1))
    assert len(passes) < 10


def test_a_read_waits_for_a_save_in_the_background():
    big = np.zeros(30_000_000, "u1")
    for number, read in enumerate(
        [ev.load, lambda name: ev.Reader(name)[0], lambda _: ev.Reader(["new.ev"])[0]]
    ):
        ev.save_async({"big": big, "number": number}, "new.ev")
        assert read("new.ev")["number"] == number


def test_convert_takes_a_reader_a_choice_and_a_file_object():
    with ev.Reader("logs", where="status == 500", fields="id") as reader:
        ev.convert(reader, file := io.BytesIO(), to="jsonl", where="id < 20")
    assert file.getvalue() == b'{"id": 3}\n{"id": 10}\n{"id": 17}\n'
    ev.convert("logs", "some.ev", record=[-1, slice(2, 4)], compress="zstd")
    assert_same(ev.Reader("some.ev")[:], [RECORDS[-1], *RECORDS[2:4]])


def test_convert_loses_nothing_unless_it_is_told_to():
    with pytest.raises(ev.EncodeError, match="lossy=True"):
        ev.convert("all.ev", "all.jsonl")
    with pytest.raises(ValueError, match="is an input"):
        ev.convert("all.ev", "all.ev", where="id > 3")
    with ev.Reader("all.ev", where="id > 3") as reader, pytest.raises(ValueError, match="is an input"):
        ev.convert(reader, "all.ev")
    with open("all.ev", "rb") as file, pytest.raises(ValueError, match="is an input"):
        ev.convert(file, "all.ev", drop="x")
    with pytest.raises(ValueError, match="tensor_lists= is for Parquet"):
        ev.convert("all.ev", "b.ev", tensor_lists=True)
    assert not os.path.exists("all.jsonl") and len(ev.Reader("all.ev")) == 40


@pytest.mark.parametrize("kind", ["RecordDataset", "StreamingDataset", "read_bag"])
def test_the_datasets_take_a_query(kind):
    dataset = getattr(ev.datasets, kind)("logs", where="status == 500", fields="id,user", drop="user.email")
    found = dataset.compute(scheduler="sync") if kind == "read_bag" else pickle.loads(pickle.dumps(dataset))
    assert list(found) == [{"id": one["id"], "user": {"id": one["user"]["id"]}} for one in FAILED]
    with pytest.raises(ev.PathError, match="no record has emial"):
        getattr(ev.datasets, kind)("logs", drop="emial")


def test_a_state_of_another_condition_is_refused_by_a_StreamingDataset():
    state = ev.datasets.StreamingDataset("logs", where="id < 6").state_dict()
    with pytest.raises(ValueError, match="cannot resume"):
        ev.datasets.StreamingDataset("logs", where="id >= 34").load_state_dict(state)


@pytest.mark.parametrize("query", [{"where": "id == 1"}, {"where": "id == 1", "fields": "x"}])
def test_the_matches_of_a_condition_are_mapped(tmp_path, query):
    path = tmp_path / "large.ev"
    path.write_bytes(written([{"id": number, "x": np.full(1 << 20, number, "f8")} for number in range(2)]))
    with ev.Reader(path, mmap=True, **query) as reader:
        tracemalloc.start()
        try:
            found = next(iter(reader))
            assert tracemalloc.get_traced_memory()[0] < 4 << 20
        finally:
            tracemalloc.stop()
    assert found["x"].min() == 1


@pytest.mark.skipif(os.name == "nt", reason="Windows resolves .. before it follows a link")
def test_a_step_up_from_a_symbolic_link_leads_where_it_does_for_open(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.makedirs("runs/7")
    os.symlink("runs/7", "latest")
    ev.save("beside the link", "part-00000.ev")
    with ev.datasets.ShardWriter("latest/../part-*.ev") as writer:
        writer.write("beside its target")
    for source in (
        "latest/../part-00000.ev",
        "latest/../part-*.ev",
        ["latest/../part-00000.ev"],
        "latest/..",
    ):
        reader = ev.Reader(source)
        assert list(reader) == list(pickle.loads(pickle.dumps(reader))) == ["beside its target"]
