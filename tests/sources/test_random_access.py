"""Reading at random from formats that have no index."""

import json
import random
from pathlib import Path

import pytest

import evalue_codec as ev
from evalue_codec._convert import text_files

pytestmark = pytest.mark.usefixtures("evalue")


def write_lines(name, numbers):
    Path(name).write_text("".join(json.dumps({"id": number, "x": [1]}) + "\n" for number in numbers))


@pytest.fixture
def passes(monkeypatch):
    """Lists the passes over text files."""
    started = []
    entries = text_files._entries
    monkeypatch.setattr(text_files, "_entries", lambda *given: started.append(1) or entries(*given))
    return started


@pytest.fixture
def not_in_memory(monkeypatch):
    monkeypatch.setattr(text_files, "LARGE", 10)


@pytest.mark.parametrize("query", [{}, {"drop": "x"}, {"where": "id >= 0"}])
@pytest.mark.parametrize("read", [lambda reader, at: reader[at], lambda reader, at: reader.take([at, 0])[0]])
def test_text_shards_are_not_parsed_again_for_each_record(passes, query, read):
    for shard in range(3):
        write_lines(f"{shard}.jsonl", range(100 * shard, 100 * shard + 100))
    order = random.Random(0).sample(range(300), 300)
    with ev.Reader("*.jsonl", **query) as reader:
        assert [read(reader, number)["id"] for number in order] == order
    assert len(passes) < 10 * 3
    with pytest.raises(ValueError, match="closed"):
        reader[5]


def test_an_error_names_its_shard_and_line_after_many_reads():
    write_lines("a.jsonl", [0, 1, 2])
    write_lines("b.jsonl", [3, "four"])
    reader = ev.Reader("*.jsonl", type=dict[str, int | list[int]])
    assert [reader[number]["id"] for number in [2, 0, 3] * 20] == [2, 0, 3] * 20
    with pytest.raises(ev.ValidationError, match=r"line 2: .*b\.jsonl"):
        reader[4]


def test_a_bad_line_does_not_hide_the_others(not_in_memory):
    Path("a.jsonl").write_text("0\n1\n2\n{oops}\n4\n")
    reader = ev.Reader("a.jsonl")
    assert [reader[number] for number in [4, 2] * 30] == [4, 2] * 30


def test_reading_goes_on_after_an_interrupt(not_in_memory, monkeypatch):
    write_lines("a.jsonl", range(10))
    reader = ev.Reader("a.jsonl")
    entries = text_files._entries

    def interrupted(*given):
        yield next(entries(*given))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(text_files, "_entries", interrupted)
        reader[5]
    assert reader[7]["id"] == 7


def test_a_later_pass_leaves_the_metadata_as_it_was(not_in_memory):
    for number in range(3):
        with ev.Writer("a.ev", "a", metadata={"run": number}) as writer:
            writer.write({"id": number})
    ev.convert("a.ev", "a.evt")
    reader = ev.Reader("a.evt")
    assert (reader[0], reader.metadata) == ({"id": 0}, {"run": 2})
