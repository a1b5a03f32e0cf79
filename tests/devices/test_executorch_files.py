"""Raw files and bundles, held to ExecuTorch's own runtime and serializer."""

import os
import struct
from pathlib import Path

import numpy as np
import pytest
import torch

import evalue_codec as ev
from tests.devices.models import Mixed, mixed_call

LAST = np.arange(120, dtype="f4").reshape(2, 4, 5, 3).transpose(0, 3, 1, 2)
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


def capture_calls(count):
    with ev.capture(model := Mixed(), "calls.ev"):
        return [model(*args, **kwargs) for args, kwargs in map(mixed_call, range(count))]


def test_a_capture_becomes_the_models_inputs(evalue, models):
    capture_calls(1)
    result = evalue("convert", "calls.ev", "raw/", "--like", models / "mixed.pte")
    assert (result.status, "warning" in result.messages) == (0, False)
    (image, _), named = mixed_call(0)
    files = sorted(Path("raw").iterdir())
    assert [file.name for file in files] == [
        "000-0.bin",
        "001-1.bin",
        "002-mask.bin",
        "003-gr_e.bin",
        "004-scale.bin",
    ]
    tensors = [
        tensor.numpy().tobytes() for tensor in (image.permute(0, 2, 3, 1), named["mask"], named["größe"])
    ]
    assert [file.read_bytes() for file in files] == [
        tensors[0],
        struct.pack("<q", 2),
        *tensors[1:],
        struct.pack("<d", 0.5),
    ]


def test_several_records_get_a_list(evalue, models):
    capture_calls(3)
    assert evalue("convert", "calls.ev", "raw/", "--like", models / "mixed.pte").status == 0
    lines = [line.split(" ") for line in Path("raw/input_list.txt").read_text().splitlines()]
    assert [len(line) for line in lines] == [5, 5, 5]
    assert Path("raw", lines[2][2]).read_bytes() == mixed_call(2)[1]["mask"].numpy().tobytes()
    before = sorted(os.listdir("raw"))
    evalue("convert", "calls.ev", "raw/", "-r", 0, "--like", models / "mixed.pte").assert_fails("already has")
    assert sorted(os.listdir("raw")) == before


@pytest.mark.parametrize("value", [LAST, (LAST,), {"pixel_values": LAST}, LAST.astype("i8")])
def test_a_channels_last_tensor_is_put_in_the_models_order(evalue, models, value):
    ev.save(value, "in.ev")
    assert evalue("convert", "in.ev", "in.bin", "--like", models / "plain.pte").status == 0
    assert Path("in.bin").read_bytes() == LAST.tobytes()


@pytest.mark.parametrize(
    ("model", "value", "cause"),
    [
        ("plain", LAST[0], "must be at most float32[4,3,4,5], not float32[3,4,5]"),
        ("plain", LAST.astype("f8") / 3, "float64 becomes float32). Give --lossy"),
        ("plain", "text", "must be a tensor"),
        ("plain", [LAST, LAST], "the model's inputs are [0], and the record has [0], [1]"),
        ("mixed", {"args": (LAST, 2), "kwargs": {"a": LAST, "b": LAST, "scale": 1}}, "mask, "),
        ("mixed", [LAST, 2.5, np.ones(4), np.ones(4), 0.5], "input [1] must be of type int"),
        ("mixed", [LAST, 3, np.ones(4), np.ones(4), 0.5], "was exported for 2"),
        ("mixed", {"args": (LAST, 2, np.ones(4), np.ones(4), 0.5), "kwargs": {}}, "the model's inputs are"),
        ("plain", {"args": (LAST,), "kwargs": {"flag": True}}, "flag, which the model has no input for"),
    ],
)
def test_what_does_not_fit_the_model_is_refused(evalue, models, model, value, cause):
    ev.save(value, "in.ev")
    evalue("convert", "in.ev", "raw/", "--like", models / f"{model}.pte").assert_fails(cause)
    assert not list(Path().glob("raw/*"))


@pytest.mark.parametrize("pattern", ["out-{1}.bin", "output_{0}_{1}.raw"])
def test_a_runners_outputs_are_read_under_their_names(evalue, models, pattern):
    outputs = capture_calls(11 if "{0}" in pattern else 1)
    os.mkdir("out")
    for call, output in enumerate(outputs):
        for number, tensor in enumerate([output["scaled"].permute(0, 2, 3, 1), *output["more"]]):
            Path("out", pattern.format(call, number)).write_bytes(tensor.numpy().tobytes())
    assert evalue("convert", "out/", "out.ev", "--like", models / "mixed.pte").status == 0
    assert {found.kind for found in ev.diff(list(ev.Reader("out.ev")), outputs)} == {"layout"}


def test_a_layout_other_than_c_must_be_named(evalue):
    ev.save({"image": LAST, "row": LAST[0, 0, 0].copy()}, "in.ev")
    evalue("convert", "in.ev", "raw/").assert_fails("image has the layout channels-last")
    evalue("get", "in.ev", "image", "-o", "one.raw", "--lossy").assert_fails("give --layout")
    assert "warning" not in evalue("convert", "in.ev", "raw/", "--layout", "C").messages
    assert Path("raw/000-image.bin").read_bytes() == LAST.tobytes()
    evalue("convert", "raw/", "c.ev", "--like", "in.ev").assert_fails("in --like, image has the layout")
    assert evalue("convert", "raw/", "c.ev", "--like", "in.ev", "--layout", "C").status == 0
    for layout in ("channels-last", "0,2,3,1"):
        assert evalue("convert", "c.ev", "back.ev", "--layout", layout).status == 0
        assert evalue("diff", "in.ev", "back.ev").status == 0
    evalue("convert", "in.ev", "raw/", "--layout", "1,1").assert_fails("each axis once")


def test_a_bundle_passes_in_executorchs_runtime_and_reads_as_its_capture(evalue, models):
    from executorch.extension.pybindings import portable_lib

    capture_calls(2)
    assert evalue("convert", "calls.ev", "tests.bpte", "--like", models / "mixed.pte").status == 0
    module = portable_lib._load_bundled_program_from_buffer(Path("tests.bpte").read_bytes())
    assert [len(module.verify_result_with_bundled_expected_output("forward", case)) for case in (0, 1)] == [
        3,
        3,
    ]
    assert {
        found["kind"] for found in evalue("diff", "calls.ev", "tests.bpte", "--json").json["differences"]
    } == {"layout"}
    assert "2 records" in evalue("inspect", "tests.bpte").text
    assert evalue("get", "tests.bpte", "kwargs.scale", "-r", 1).json == 0.5
    evalue("convert", "calls.ev", "other.bpte").assert_fails("give --like model.pte")


def test_a_bundle_that_executorch_wrote_is_read(evalue, models):
    from executorch.devtools.bundled_program import config, core, serialize

    image = torch.from_numpy(LAST.copy())
    suite = config.MethodTestSuite("forward", [config.MethodTestCase([image], [image.softmax(1)])])
    bundle = core.BundledProgram(None, [suite], str(models / "plain.pte"))
    Path("theirs").write_bytes(data := serialize.serialize_from_bundled_program_to_flatbuffer(bundle))
    assert evalue("convert", "theirs", "cases.ev").status == 0
    assert ev.diff(ev.load("cases.ev"), {"args": (image,), "kwargs": {}, "output": image.softmax(1)}) == []
    Path("cut").write_bytes(data[:200])
    evalue("inspect", "cut").assert_fails("not a valid bpte file")
    evalue("inspect", models / "plain.pte").assert_fails("give it as --like")


def test_a_dict_is_refused_for_inputs_that_have_no_names(evalue, models):
    ev.save({"b": np.ones(2, "f4"), "a": np.zeros(2, "f4")}, "in.ev")
    evalue("convert", "in.ev", "raw/", "--like", models / "pair.pte").assert_fails("have no names")
