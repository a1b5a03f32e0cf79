import enum
import io
import pickle
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pydantic
import pytest

import evalue_codec as ev
from evalue_codec._frames.round_trip import as_loaded
from evalue_codec._log.only_record import only_record
from evalue_codec._paths.fields import FieldDecoder
from evalue_codec._paths.wanted import Wanted
from evalue_codec._query.query import Query
from evalue_codec._storage.sources import FileObjectSource
from tests.support.helpers import Pipe, assert_same, flipped, written

RECORDS = [
    {
        "image": np.full(100_000 * (n % 4), n, np.uint8),
        "label": n,
        "box": np.float32([n, 1]),
        "text": "x" * 200 * n,
        "tags": {n},
    }
    for n in range(9)
]


@pytest.mark.parametrize("fields", [["label"], ["tags", "box"], ["label", "image"], []])
def test_every_way_of_reading_gives_just_those_keys(path, fields):
    path.write_bytes(data := written(RECORDS))
    reader, dataset = ev.Reader(path, fields=iter(fields)), ev.datasets.RecordDataset(path, fields=fields)
    unfinished = ev.Reader(io.BytesIO(data[:-128]), fields=fields, unfinished=True)
    others = (
        ev.Reader(Pipe(data, 9999), fields=fields),
        ev.Reader(path, fields=fields, mmap=True),
        pickle.loads(pickle.dumps(reader)),
    )
    for found in (
        reader,
        reader.take(range(9)),
        map(reader.__getitem__, range(9)),
        dataset,
        dataset[:],
        unfinished,
        *others,
    ):
        assert_same(list(iter(found)), [{key: record[key] for key in fields} for record in RECORDS])


@pytest.mark.torch
def test_other_fields_are_neither_read_nor_rebuilt(path):
    import torch

    (registry := ev.Registry()).register(Fraction, encode=str, decode=lambda text: 1 / 0)
    data = written(
        [{"image": np.zeros(99_999), "ratio": Fraction(1), "box": np.ones(2)}] * 3, registry=registry
    )
    path.write_bytes(flipped(data, 5000))
    reader = ev.Reader(path, fields="box", registry=registry, framework="torch")
    assert [type(record["box"]) for record in reader] == [torch.Tensor] * 3
    assert reader._records.bytes_read < 2000
    with pytest.raises(ev.ChecksumError, match="record 0: .*image"):
        ev.Reader(path, fields="image")[0]
    path.write_bytes(flipped(data, 40))
    with pytest.raises(ev.ChecksumError):
        ev.Reader(path, fields="box")[0]


def test_a_type_applies_to_the_fields_and_a_missing_one_is_named(path):
    @dataclass
    class Label:
        label: int

    path.write_bytes(written([*RECORDS[:2], {"other": 1}, 5]))
    reader = ev.Reader(path, fields="label", type=Label)
    assert reader[:2] == [Label(0), Label(1)]
    for number in (2, 3):
        with pytest.raises(ev.ValidationError, match=f"record {number}: .*label"):
            reader[number]


@pytest.mark.parametrize("place", ["local", "remote"])
@pytest.mark.parametrize("kind", ["Reader", "RecordDataset", "StreamingDataset"])
def test_a_record_that_lacks_a_field_comes_without_it(path, kind, place):
    file = path if place == "local" else f"memory://{path.parent.name}/a.ev"
    with ev.Writer(file) as writer:
        for record in [*({"x": number} for number in range(9)), {"y": 9}]:
            writer.write(record)
    records = iter(getattr(ev if kind == "Reader" else ev.datasets, kind)(file, fields=["x"]))
    assert [next(records)["x"] for _ in range(9)] == list(range(9))
    assert list(records) == [{}]


class Color(enum.Enum):
    RED = "red"


@dataclass
class Sample:
    color: Color
    box: np.ndarray
    secret: Fraction


class Model(pydantic.BaseModel):
    color: Color
    email: str


def decoded(data, *paths):
    decoder = FieldDecoder(Wanted(*paths))
    frame = only_record(FileObjectSource(io.BytesIO(data)))
    found = decoder.decode(frame)
    if (quickly := decoder.decode_start(data, frame.header.frame_size)) is not None:
        assert_same(quickly, found)
    return found


NESTED = {"user": {"id": 7, "email": "a"}, "turns": [{"n": 1, "t": "x"}, {"n": 2}], "w": np.eye(99), "s": {1}}


@pytest.mark.parametrize(
    ("fields", "drop"),
    [
        (["user.id", "s"], []),
        (["turns[*].n,nothing?"], []),
        (["w[3, 2:5]", "user"], ["user.email"]),
        ([], ["w", "turns[0]", "s[*]"]),
        ([], ["user"]),
        (['["us*"]'], []),
    ],
)
def test_paths_mean_what_they_do_in_the_command(fields, drop):
    expected = ev.loads(ev.dumps(Query([], fields or None, drop).trimmed(as_loaded(NESTED))))
    assert_same(decoded(written([NESTED]), fields or None, drop), expected)


def test_a_part_of_a_registered_class_keeps_its_type_and_the_rest_is_not_built():
    registry = ev.Registry()
    registry.register(Sample)
    registry.register(Model)
    registry.register(Fraction, encode=str, decode=lambda text: 1 / 0)
    sample = Sample(Color.RED, np.zeros(99_999), Fraction(1))
    data = flipped(written([{"x": sample, "y": Model(color="red", email="a")}], registry=registry), 9000)
    expected = {"x": {"color": Color.RED}, "y": {"color": Color.RED}}
    for paths in ({"fields": "x.color,y.color"}, {"drop": ["x.box", "x.secret", "y.email"]}):
        assert list(ev.Reader(io.BytesIO(data), registry=registry, **paths)) == [expected]
        intact = flipped(data, 9000)
        for file in (io.BytesIO(data), Pipe(intact, 9999)):
            assert list(iter(ev.Reader(file, registry=registry, where="has(x)", **paths))) == [expected]


def test_a_large_tensor_from_a_pipe_is_sliced():
    tensor = np.arange(5 << 20, dtype="f4")
    (record,) = ev.Reader(Pipe(written([{"w": tensor}]), 1 << 20), fields="w[5:7]")
    assert_same(record, {"w": tensor[5:7]})
