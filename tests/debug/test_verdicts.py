"""What agrees, what differs, and what cannot be told."""

import copy
import pickle
from pathlib import Path

import pytest
import torch
import transformers
from torch import nn

import evalue_codec as ev
from tests.debug.test_capture import TOKENS, tiny
from tests.debug.test_layers import Block, X, captured
from tests.support.helpers import written


class Calling(nn.Module):
    def __init__(self, function, **layers):
        super().__init__()
        self.function = function
        for name, layer in layers.items():
            self.add_module(name, layer)

    def forward(self, *args, **kwargs):
        return self.function(self, *args, **kwargs)


def verdict(model, path, **options):
    report = ev.compare_layers(model, path, **options)
    assert (report.suspect is None) == (report.verdict == "agrees")
    return report.verdict


@pytest.mark.parametrize("layers", [True, "*.DenseReluDense.wo"])
def test_an_encoder_that_generate_calls_directly(path, layers):
    model = tiny("t5")
    with ev.capture(model, path, layers=layers):
        model.generate(TOKENS, max_new_tokens=2)
    assert (verdict(model, path), ev.replay(model, path)) == ("agrees", [])
    model.get_submodule(name := "encoder.block.1.layer.1.DenseReluDense.wo").weight.data *= 1.02
    assert ev.compare_layers(model, path).suspect == name
    assert ev.replay(model, path)[0].path == "output.last_hidden_state"


def test_calling_forward_leaves_the_reference(path):
    captured(model := Block(), path)
    before = path.read_bytes()
    with pytest.raises(RuntimeError, match="saw no call"), ev.capture(model, path, layers=True):
        model.forward(X)
    assert path.read_bytes() == before


def test_a_port_whose_layers_mostly_have_other_names(path):
    captured(nn.Sequential(Block(), nn.Tanh()), path)
    port = nn.Sequential()
    port.add_module("body", Block())
    port.add_module("1", nn.Tanh())
    assert verdict(port, path) == "inconclusive"
    assert "4 layers of 5 found no partner by name" in str(ev.compare_layers(port, path))
    assert verdict(port, path, names={"0": "body"}) == "agrees"
    with pytest.raises(ValueError, match="names= has 'bdoy'"):
        ev.compare_layers(port, path, {"0": "body", "bdoy": "0"})


def test_a_layer_that_was_fused_away_is_listed(path):
    captured(model := nn.Sequential(Block(), nn.Tanh()), path)
    report = ev.compare_layers(
        Calling(lambda self, x: self.get_submodule("0")(x).tanh(), **{"0": model[0]}), path
    )
    assert (report.verdict, report.missing) == ("agrees", ["1"])


def test_outputs_of_another_form(path):
    captured(Calling(lambda _, x: {"logits": x, "hidden": x + 1}), path)
    renamed = Calling(lambda _, x: {"scores": x, "hidden": x + 1})
    assert "labels=" in ev.compare_layers(renamed, path).left_out[""]
    assert verdict(renamed, path, labels={"logits": "scores"}) == "agrees"
    assert verdict(Calling(lambda _, x: {"logits": x.T, "hidden": x + 1}), path) == "inconclusive"
    assert verdict(Calling(lambda _, x: {"logits": x}), path) == "inconclusive"
    assert verdict(Calling(lambda _, x: {"logits": x.view(32, 8, 8), "hidden": x + 1}), path) == "agrees"
    assert verdict(Calling(lambda _, x: {"logits": x.view(32, 8, 8) * 2, "hidden": x + 1}), path) == "differs"


@pytest.mark.parametrize(("wrong", "expected"), [(0, "agrees"), (1, "inconclusive"), (10, "differs")])
def test_wrong_integers_in_bfloat16(path, wrong, expected):
    captured(Calling(lambda _, x: torch.arange(200)), path, X.bfloat16())
    assert verdict(Calling(lambda _, x: torch.arange(200) + (torch.arange(200) < wrong)), path) == expected


@pytest.mark.parametrize("is_returned", [True, False])
def test_a_fault_in_how_a_cache_is_updated(path, is_returned):
    def spoil(module, args, kwargs, output):
        next(one for one in kwargs.values() if isinstance(one, transformers.Cache)).layers[1].values.mul_(0.5)

    def step(self, cache):
        output = self.inner(TOKENS, past_key_values=cache)
        return output if is_returned else output.logits

    model = Calling(step, inner=tiny("gpt2"))
    with torch.no_grad():
        captured(model, path, transformers.DynamicCache())
    assert (verdict(model, path), ev.replay(model, path)) == ("agrees", [])
    model.inner.transformer.h[1].attn.register_forward_hook(spoil, with_kwargs=True)
    report = ev.compare_layers(model, path)
    assert (report.verdict, report.suspect) == ("differs", "inner.transformer.h.1.attn")
    assert ev.replay(model, path)[0].path.endswith("layers[1].values")


def test_a_change_through_data_between_two_layers_is_recorded(path):
    def forward(self, x):
        hidden = self.first(x)
        hidden.data[:, 5] = 0
        return self.second(hidden)

    captured(Calling(forward, first=nn.Tanh(), second=nn.Tanh()), path)
    entry = next(record for record in ev.Reader(path) if record["layer"] == "second")
    assert not entry["inputs"]["0"][:, 5].any()


@pytest.mark.parametrize("name", ["gpt2", "sliding"])
def test_padded_places_do_not_count(evalue, name):
    model = tiny(name)
    mask = torch.tensor([[0, 0, 1, 1, 1, 1], [1] * 6])
    for kernel in ("eager", "sdpa"):
        model.set_attn_implementation(kernel)
        with ev.capture(model, f"{kernel}.ev", layers=True):
            model.generate(TOKENS.repeat(2, 1), attention_mask=mask, max_new_tokens=2)
    assert verdict(model, "eager.ev") == "agrees"
    assert evalue("diff", "eager.ev", "sdpa.ev", "--json").json["verdict"] == "agrees"


def test_the_user_says_which_places_count(path):
    captured(Calling(lambda _, x, keep: x), path, X, keep=torch.arange(32) > 3)
    other = Calling(lambda _, x, keep: x * keep[:, None])
    assert verdict(other, path) == "differs"
    assert (
        verdict(other, path, mask="kwargs.keep")
        == verdict(other, path, mask=torch.arange(32) > 3)
        == "agrees"
    )
    with pytest.raises(ValueError, match="fits"):
        ev.compare_layers(other, path, mask=torch.ones(7))


def test_masks_of_a_large_number_are_alike_and_hide_nothing(path):
    def masking(fill, scale=1):
        return Calling(lambda _, x: (scale * x).masked_fill(x < 0, fill))

    captured(masking(-1e9), path)
    for fill in (-1e4, -torch.inf, torch.finfo().min):
        assert verdict(masking(fill), path) == "agrees"
    assert verdict(masking(-1e9, 1.01), path) == "differs"


@pytest.mark.filterwarnings("ignore:.*(deprecated|quantiz)")
def test_the_user_states_the_precision(path):
    captured(model := Block(), path)
    quantized = torch.ao.quantization.quantize_dynamic(model, {nn.Linear}, torch.qint8)
    assert verdict(quantized, path) == "differs"
    assert verdict(quantized, path, precision="int8") == verdict(quantized, path, precision=20) == "agrees"
    with pytest.raises(ValueError, match="precision must be"):
        ev.compare_layers(model, path, precision="int32")


def test_a_static_cache_says_what_to_do(path):
    model = tiny("sliding")
    with pytest.warns(match="left out"), ev.capture(model, path, layers=True):
        model(TOKENS, past_key_values=transformers.StaticCache(model.config, 16))
    report = ev.compare_layers(model, path)
    assert report.verdict == "inconclusive"
    assert "register its type, or do without it" in str(report)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_function_and_a_script(path):
    with pytest.raises(TypeError, match="takes a torch module"):
        captured(torch.tanh, path)
    captured(model := nn.Sequential(nn.Linear(64, 2), nn.Tanh()), path)
    with pytest.raises(TypeError, match="`replay` takes any function"):
        ev.compare_layers(torch.tanh, path)
    script = torch.jit.script(model)
    assert verdict(script, path) == "agrees"
    with pytest.warns(match="no layer's call"):
        captured(script, path)
    assert (verdict(model, path), ev.replay(script, path)) == ("agrees", [])


@pytest.mark.parametrize("duplicate", [copy.copy, nn.Module._replicate_for_data_parallel])
def test_a_shallow_copy_calls_itself(path, duplicate):
    with ev.capture(model := Calling(lambda self, x: x + self.shift), path):
        model.shift = 1
        other = duplicate(model)
        other.shift = 2
        assert (model(0), other(0)) == (1, 2)
    assert (other(0), len(ev.Reader(path))) == (2, 1)


def test_plain_diff_never_skips_a_record(evalue):
    Path("none.ev").write_bytes(written([]))
    for outputs in ([1], {}):
        Path("three.ev").write_bytes(written({"call": n, "layer": "a", "outputs": outputs} for n in range(3)))
        assert evalue("diff", "none.ev", "three.ev").status == 1
        assert "3 records" in evalue("inspect", "three.ev").text


def test_long_strings_are_shown_where_they_part():
    (found,) = ev.diff("a" * 70 + "left", "a" * 70 + "right")
    assert str(found).endswith("aleft' vs …'aaaaaaaaaaaaaaaaaaaaright' (they part at 70)")


def test_a_pickle_is_named(evalue):
    Path("a.pkl").write_bytes(pickle.dumps([1]))
    evalue("inspect", "a.pkl").assert_fails("load it in Python and call ev.save")


def test_an_epsilon_that_changes_a_norm_by_three_millionths(path):
    torch.manual_seed(0)
    model = nn.Sequential(nn.LayerNorm(256, eps=1e-6), nn.Linear(256, 8))
    with ev.capture(model, path, layers=True):
        model(torch.randn(4, 256))
    model[0].eps = 7e-6
    report = ev.compare_layers(model, path)
    assert report.suspect == "0"
    assert report["0"].snr > report["1"].expected
