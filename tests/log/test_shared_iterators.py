"""An iterator refuses a second thread, and the first thread still gets every record once."""

import threading

import pytest

import evalue_codec as ev


class Marker:
    pass


@pytest.mark.parametrize("compress", [None, "zstd"])
@pytest.mark.parametrize("kind", ["file", "folder", "fields", "dataset"])
def test_a_second_thread_is_refused_while_a_record_is_decoded(tmp_path, kind, compress):
    refusals = []

    def intrude():
        try:
            next(records)
        except ValueError as error:
            refusals.append(str(error))

    def decode(_):
        if threading.current_thread() is threading.main_thread():
            intruder = threading.Thread(target=intrude)
            intruder.start()
            intruder.join()
        return Marker()

    registry = ev.Registry()
    registry.register(Marker, "test.Marker", encode=lambda _: None, decode=decode)
    path = tmp_path / "log.ev"
    with ev.Writer(path, compress=compress, registry=registry) as writer:
        for number in range(20):
            writer.write({"marker": Marker(), "number": number})

    if kind == "dataset":
        records = iter(ev.datasets.RecordDataset(path, registry=registry))
    else:
        fields = "marker,number" if kind == "fields" else None
        records = iter(ev.Reader(tmp_path if kind == "folder" else path, fields=fields, registry=registry))
    assert [record["number"] for record in records] == list(range(20))
    assert len(refusals) >= 20
    assert all("already executing" in refusal for refusal in refusals)
