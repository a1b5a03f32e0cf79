"""A packed file answers every question as the same records do without packs."""

import datetime as dt
import io
import random
import uuid

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import evalue_codec as ev
from evalue_codec._format.frames import PACK
from evalue_codec._log.chain import Chain
from evalue_codec._storage.sources import FileObjectSource
from tests.support.helpers import Pipe, fingerprint, flipped
from tests.support.stored import everyday_records
from tests.support.strategies import values
from tests.support.web import serving

FLUSH, METADATA, APPEND, APPEND_PLAIN = STEPS = [object() for _ in range(4)]
START = dt.datetime(2026, 3, 1, tzinfo=dt.UTC)

FIELDS = {
    "time": lambda draw, n: START + dt.timedelta(microseconds=n * 20_011),
    "id": lambda draw, n: uuid.UUID(int=draw.getrandbits(128)),
    "ms": lambda draw, n: round(draw.lognormvariate(4, 1), draw.choice([0, 2, 20])),
    "model": lambda draw, n: draw.choice(["small", "large", "é" * 70, ""]),
    "error": lambda draw, n: draw.choice([None, None, "late", 500, True]),
    "text": lambda draw, n: "word " * draw.randrange(40),
    "tokens": lambda draw, n: [draw.randrange(1 << draw.choice([7, 17])) for _ in range(draw.randrange(9))],
    "vector": lambda draw, n: (
        np.arange(draw.choice([0, 3, 3, 24]), dtype=draw.choice(["f4", "f4", "i8"])) + n
    ),
    "turns": lambda draw, n: [{"role": "user", "n": at} for at in range(draw.randrange(3))],
    "user": lambda draw, n: {"id": draw.randrange(50), f"k{draw.randrange(80)}": None},
    "image": lambda draw, n: np.full(5000, n % 251, np.uint8) if draw.random() < 0.05 else None,
}


@st.composite
def bursts(draw):
    """Many records of one kind, which fall into groups as a real log's do."""
    keys = draw(st.lists(st.sampled_from(sorted(FIELDS)), unique=True, max_size=5))
    count, source = draw(st.sampled_from([1, 2, 5, 40, 300])), random.Random(draw(st.integers(0, 99)))
    return [{"n": n} | {key: FIELDS[key](source, n) for key in keys} for n in range(count)]


odd_ones = st.lists(values | everyday_records | st.just("x" * 40_000), min_size=1, max_size=4)
scripts = st.lists(bursts() | odd_ones | st.sampled_from(STEPS), min_size=1, max_size=7)
logs = st.lists(bursts() | st.sampled_from(STEPS), min_size=1, max_size=5)
EXAMPLES = 40 if ev.ENGINE == "core" else 10
quick = settings(max_examples=EXAMPLES, deadline=None, suppress_health_check=list(HealthCheck))


def file_for(script, compress):
    file = io.BytesIO()
    writer = ev.Writer(file, compress=compress, flush_every=None)
    for number, step in enumerate(script):
        if isinstance(step, list):
            for record in step:
                writer.write(record)
        elif step is FLUSH:
            writer.flush()
        else:
            writer.close()
            options = {"metadata": {"step": number}} if step is METADATA else {}
            writer = ev.Writer(file, "a", compress=None if step is APPEND_PLAIN else compress, **options)
    writer.close()
    return file.getvalue()


def answer(question, data):
    try:
        return fingerprint(question(data))
    except (ev.Error, IndexError, KeyError) as error:
        return type(error), getattr(error, "record", None), getattr(error, "path", None)


def assert_same_answers(script, questions):
    plain, packed = file_for(script, None), file_for(script, "zstd")
    for name, question in questions.items():
        assert answer(question, packed) == answer(question, plain), name


def reader(data, **options):
    return ev.Reader(io.BytesIO(data), **options)


def wrapping(numbers, data):
    count = len(reader(data))
    return [number % count - count * (number < 0) for number in numbers] if count else []


@quick
@given(scripts, st.lists(st.integers(-2000, 2000), max_size=8), st.slices(400))
def test_records_by_any_way(script, numbers, chosen):
    questions = {
        "all": lambda data: list(reader(data)),
        "count": lambda data: len(reader(data)),
        "metadata": lambda data: reader(data).metadata,
        "index": lambda data: [reader(data)[number] for number in wrapping(numbers, data)],
        "beyond": lambda data: reader(data)[len(reader(data))],
        "take": lambda data: reader(data).take(wrapping(numbers * 2, data)),
        "slice": lambda data: reader(data)[chosen],
        "all by the index": lambda data: reader(data)[:],
        "lazy": lambda data: [ev.digest(reader(data).lazy(number)) for number in wrapping(numbers, data)],
        "pipe": lambda data: list(ev.Reader(Pipe(data, 1000))),
        "cat": lambda data: reader(data + data)[:],
        "unfinished": lambda data: reader(data[:-1], unfinished=True)[:],
        "load": lambda data: ev.load(io.BytesIO(data)),
        "digest": lambda data: ev.digest(reader(data)),
        "verify": lambda data: ev.verify(io.BytesIO(data)).files[0].intact_records,
    }
    assert_same_answers(script, questions)


@quick
@given(logs, st.sampled_from(["n > 3", "n == 1", "model == 'small'", "ms < 50.5", "user.id >= 25"]))
def test_queries(script, where):
    questions = {
        "where": lambda data: list(reader(data, where=where)),
        "numbers": lambda data: list(reader(data, where=where).numbers),
        "fields": lambda data: list(reader(data, fields=["n", "time?", "user.id?", "vector?"])),
        "drop": lambda data: reader(data, drop=["n"])[::7],
        "both, in a pipe": lambda data: list(ev.Reader(Pipe(data, 999), where=where, fields=["n"])),
        "type": lambda data: list(reader(data, type=dict[str, int | str | None])),
        "type, by the index": lambda data: reader(data, type=dict[str, int | str | None])[:],
        "depth": lambda data: list(reader(data, limits=ev.Limits(max_depth=2))),
        "table": lambda data: reader(data, fields=["n", "ms?", "model?"]).to_arrow().to_pylist(),
    }
    assert_same_answers(script, questions)


@settings(quick, max_examples=EXAMPLES // 3)
@given(logs)
def test_files_folders_and_urls(tmp_path_factory, script):
    def in_a_folder(data, **options):
        folder = tmp_path_factory.mktemp("shards")
        for name in ("a.ev", "b.ev"):
            (folder / name).write_bytes(data)
        return ev.Reader(folder, **options)

    def at_a_url(data):
        with serving({"/log.ev": data}) as server, ev.Reader(f"{server.url}/log.ev") as remote:
            return list(remote), remote[::-5]

    questions = {
        "folder": lambda data: list(in_a_folder(data)),
        "take": lambda data: in_a_folder(data)[::-3],
        "where": lambda data: list(in_a_folder(data, where="n > 3")),
        "mapped": lambda data: list(in_a_folder(data, mmap=True)),
        "url": at_a_url,
    }
    assert_same_answers(script, questions)


def frames_of(data):
    """Each frame of records, with the numbers of those."""
    frames = iter(Chain(FileObjectSource(io.BytesIO(data))).next_frame, None)
    return [
        (frame, range(frame.place.record, frame.place.record + frame.header.records))
        for frame in frames
        if frame.header.records
    ]


def until_an_error(records):
    found = []
    with pytest.raises(ev.DecodeError) as caught:
        found.extend(records)
    return fingerprint(found), caught.value.record


@quick
@given(logs.map(lambda script: [[0] * 5, FLUSH, *script]), st.integers(0, 10**6), st.integers(0, 10**6))
def test_damage_costs_one_pack_and_gives_no_wrong_record(script, which, where):
    data = file_for(script, "zstd")
    records = list(reader(data))
    packs = [found for found in frames_of(data) if found[0].header.kind == PACK]
    frame, inside = packs[which % len(packs)]
    at = frame.place.offset + max(4, where % frame.header.frame_size)
    damaged = flipped(data, at)
    expected = fingerprint(records[: inside.start]), inside.start
    assert until_an_error(iter(reader(damaged))) == expected
    assert until_an_error(iter(ev.Reader(Pipe(damaged, 777)))) == expected
    others = [number for number in range(len(records)) if number not in inside]
    assert fingerprint(reader(damaged).take(others)) == fingerprint([records[number] for number in others])
    with pytest.raises(ev.DecodeError) as caught:
        reader(damaged)[inside[-1]]
    assert caught.value.record == inside[-1]
    for torn in (io.BytesIO(data[:at]), Pipe(data[:at], 777)):
        assert fingerprint(list(ev.Reader(torn, unfinished=True))) == expected[0]
