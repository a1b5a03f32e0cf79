import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import transformers
from torch import nn

import evalue_codec as ev
from tests.debug.test_capture import TOKENS, tiny
from tests.support.helpers import run_python
from tools.seeded_faults import GROSS, SUBTLE, trials


class Block(nn.Module):
    """It calls one layer twice, and another only for what that does in place."""

    def __init__(self, shift=0):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.act, self.last, self.shift = (
            nn.Linear(64, 64),
            nn.ReLU(inplace=True),
            nn.Linear(64, 2),
            shift,
        )

    def forward(self, x):
        hidden = self.first(self.first(x)) * 2 + self.shift
        self.act(hidden)
        return self.last(hidden)


X = torch.randn(32, 64, generator=torch.manual_seed(1))


def captured(model, path, *args, layers=True, **kwargs):
    with ev.capture(model, path, layers=layers):
        return model(*args or [X], **kwargs)


def vision():
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    return transformers.ViTModel(transformers.ViTConfig(image_size=16, patch_size=4, **sizes)).eval()


@pytest.mark.parametrize("name", ["sliding", "t5", "vision"])
def test_seeded_faults_are_named_and_a_clean_copy_has_no_suspect(path, name):
    model = vision() if name == "vision" else tiny(name)
    for parameter in model.parameters():  # as after training, so that attention's scale matters
        nn.init.normal_(parameter, std=parameter.shape[-1] ** -0.5) if parameter.ndim == 2 else None
    inputs = torch.randn(2, 3, 16, 16) if name == "vision" else TOKENS
    captured(model, path, inputs, **{"decoder_input_ids": TOKENS} if name == "t5" else {})
    assert {layer.snr for layer in ev.compare_layers(model, path)} == {float("inf")}
    for dtype in (torch.bfloat16, torch.float16):
        assert ev.compare_layers(copy.deepcopy(model).to(dtype), path).suspect is None
    for dtype, faults in ((torch.bfloat16, GROSS), (torch.float32, SUBTLE)):
        found = list(trials(copy.deepcopy(model).to(dtype), path, faults, 20))
        assert sum(trial.report.suspect == trial.layer for trial in found) >= 19


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_generation_with_padding_and_another_attention_kernel(path, dtype):
    model, mask = tiny("gpt2"), torch.tensor([[0, 0, 1, 1, 1, 1]])
    model.set_attn_implementation("eager")
    with ev.capture(model, path, layers=True):
        model.generate(TOKENS, attention_mask=mask, max_new_tokens=3, do_sample=False)
    assert ev.replay(model, path) == []
    assert not any("cache" in label for record in ev.Reader(path) for label in record.get("inputs", ()))
    assert ev.compare_layers(model.to(dtype), path).suspect is None
    captured(model := tiny("gpt2"), path, TOKENS)
    model.set_attn_implementation("eager")
    assert ev.compare_layers(model.to(dtype), path).suspect is None


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_in_place_changes_and_repeated_calls(path, mode):
    with mode():
        assert torch.equal(captured(Block(), path), Block()(X))
    records = list(ev.Reader(path))
    assert [record["layer"] for record in records if "outputs" in record] == [
        "first",
        "first",
        "act",
        "last",
        "",
    ]
    before, after = (record for record in records if record.get("layer") == "act")
    assert before["inputs"]["0"].min() < 0 == after["outputs"]["0"].min()
    assert records[3]["inputs"] == {"0": (1, "0")}
    with mode():
        assert ev.compare_layers(Block().bfloat16(), path).suspect is None


def test_a_change_through_data_is_seen(path):
    (model := Block()).act.forward = lambda x: (x.data.add_(1), x)[1]
    captured(model, path)
    assert ev.compare_layers(model, path).suspect is None


def test_an_error_in_a_layers_inputs_belongs_to_its_parent(path):
    captured(nn.Sequential(Block(), nn.Tanh()), path)
    report = ev.compare_layers(nn.Sequential(Block(shift=0.5), nn.Tanh()), path)
    assert [layer.name for layer in report if layer.is_suspect] == [report.suspect] == ["0"]
    assert (
        "█" in (row := str(report).splitlines()[1 + [layer.name for layer in report].index("0")])
        and "<- suspect" in row
    )


def test_a_nan_is_blamed_on_the_layer_where_it_starts_though_another_is_worse(path):
    captured(Block(), path)
    model = Block()
    model.first.weight.data *= 3
    model.last.register_forward_hook(
        lambda module, args, output: output.index_fill(0, torch.tensor(3), torch.nan)
    )
    report = ev.compare_layers(model, path)
    assert (report.suspect, report["last"].nonfinite, report[""].nonfinite) == ("last", 2, 0)


def test_another_shape_is_a_fault(path):
    captured(Block(), path)
    (model := Block()).last = nn.Linear(64, 3)
    assert ev.compare_layers(model, path)["last"].note == "gives float32[32,3], not float32[32,2]"


def test_a_port_with_other_names(path):
    captured(nn.Sequential(Block(), nn.Tanh()), path)
    port = nn.Sequential()
    port.body, port.head = Block(), nn.Tanh()
    port.body.last.bias.data += 1
    report = ev.compare_layers(port, path, {"0": "body"})
    assert (report.suspect, report.missing) == ("body.last", ["1"])
    with pytest.raises(ValueError, match="none of the recorded layers"):
        ev.compare_layers(port, path)


def test_patterns_choose_layers(path):
    captured(model := nn.Sequential(Block(), nn.Tanh()), path, layers=["0.*st"])
    assert {record.get("layer") for record in ev.Reader(path)} == {"", "0.first", "0.last", None}
    with pytest.raises(ValueError, match="no layer matches 'encoder'"):
        captured(model, path, layers="encoder")
    captured(model, path, layers=False)
    with pytest.raises(ev.DecodeError, match="layers=True"):
        ev.compare_layers(model, path)


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad])
@pytest.mark.filterwarnings("ignore:.*nested tensors")
def test_torchs_fused_transformer_gives_the_same_bits(path, mode):
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(64, 2, 64, batch_first=True), 2).eval()
    inputs, padding = (
        X.view(2, 16, 64),
        {"src_key_padding_mask": torch.arange(16) >= torch.tensor([[9], [16]])},
    )
    with mode():
        assert torch.equal(captured(model, path, inputs, **padding), model(inputs, **padding))
    assert (ev.replay(model, path), ev.compare_layers(model, path).suspect) == ([], None)


def test_threads_copies_and_what_is_left_afterwards(path):
    model = Block()
    with ev.capture(model, path, layers=True), ThreadPoolExecutor(4) as pool:
        list(pool.map(model, X.view(8, 4, 64)))
        copies = copy.deepcopy(model), pickle.loads(pickle.dumps(model))
        copies[0].shift = 1
        assert not torch.equal(copies[0](X), copies[1](X))
    assert not any("_call_impl" in vars(module) for module in model.modules())
    assert sum("args" in record for record in ev.Reader(path)) == 8
    assert {layer.snr for layer in ev.compare_layers(model, path)} == {float("inf")}


def test_memory_does_not_grow_with_the_number_of_layers(path):
    code = """
        import resource, sys, torch, evalue_codec as ev
        peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        model, x = torch.nn.Sequential(*(torch.nn.PReLU() for _ in range(12))), torch.randn(10_000_000)
        with torch.no_grad():
            model(x)
            before = peak()
            with ev.capture(model, sys.argv[1], layers=True):
                model(x)
        assert ev.compare_layers(model.bfloat16(), sys.argv[1]).suspect is None
        print(peak() - before)
    """
    assert int(run_python(code, path)) < 5 * 40  # MiB; all of the layers' tensors are 13 times 40


def test_the_commands_on_two_captures(evalue):
    def deep():
        torch.manual_seed(0)
        return nn.Sequential(*(nn.Sequential(nn.Linear(64, 64), nn.Tanh()) for _ in range(20)))

    captured(deep(), "ref.ev"), captured(deep(), "same.ev"), captured(deep(), "plain.ev", layers=False)
    captured(model := deep().bfloat16(), "clean.ev", X.bfloat16())
    model[7][0].weight.data *= 2
    model[9][1].register_forward_hook(lambda module, args, output: output / 0)
    captured(model, "bad.ev", X.bfloat16())

    assert evalue("diff", "ref.ev", "same.ev").status == 0
    assert evalue("diff", "ref.ev", "plain.ev").status == 1
    assert evalue("diff", "ref.ev", "plain.ev", "--ignore", "layers").status == 0
    assert "There is no large step" in evalue("diff", "ref.ev", "clean.ev").text
    assert evalue("diff", "ref.ev", "clean.ev", "--ignore", "dtype", "--atol", 0.05).status == 0
    result = evalue("diff", "ref.ev", "bad.ev", "-o", "growth.png")
    assert (result.status, len(result.text.splitlines()) < 30) == (1, True)
    assert "The first large step is at 7.0," in result.text and open("growth.png", "rb").read(4) == b"\x89PNG"
    assert evalue("diff", "ref.ev", "bad.ev", "--json").json["first_large_step"] == "7.0"

    first = evalue("inspect", "bad.ev", "--nonfinite", "--json").json["nonfinite"][0]
    assert (first["layer"], first["path"], first["inf"]) == ("9.1", 'outputs["0"]', 32 * 64)
    assert evalue("get", "bad.ev", first["path"], "-r", first["record"]).status == 0
    assert evalue("inspect", "ref.ev", "--nonfinite").text == ""
    lines = evalue("inspect", "ref.ev").text.splitlines()
    assert lines[4:7] == [
        "│  ├─ 0  Linear  float32[32,64]  -r 3",
        "│  └─ 1  Tanh  float32[32,64]  -r 5",
        "├─ 1  Sequential …  float32[32,64]  -r 12",
    ]
    assert len(evalue("inspect", "ref.ev", "--all").text.splitlines()) == 2 + 61
