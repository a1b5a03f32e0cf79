import collections
import contextlib

import pytest
import torch
import transformers
from torch.utils.checkpoint import checkpoint

import evalue_codec as ev
from tests.support.helpers import run_python, saved

Pair = collections.namedtuple("Pair", "left right")
SIZES = {"vocab_size": 50, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": None}
TOKENS = torch.tensor([[5, 6, 7, 8, 9, 10]])


class InPlace(torch.nn.Module):
    def forward(self, x, *, pair=None):
        if x.add_(1).sum() < 0:
            raise ValueError("negative")
        return x * (pair.right if pair else 1)


def tiny(name):
    torch.manual_seed(0)
    if name == "gpt2":
        config = transformers.GPT2Config(n_layer=2, n_head=2, n_embd=16, **SIZES)
    elif name == "t5":
        config = transformers.T5Config(d_model=16, d_kv=8, d_ff=16, num_layers=2, num_heads=2, **SIZES)
        config.decoder_start_token_id = 0
        return transformers.AutoModelForSeq2SeqLM.from_config(config).eval()
    else:
        heads = {"num_attention_heads": 2, "num_key_value_heads": 2, "num_hidden_layers": 2}
        config = transformers.MistralConfig(
            hidden_size=16, intermediate_size=16, sliding_window=4, **heads, **SIZES
        )
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def test_inputs_are_recorded_before_forward_changes_them(path):
    module = InPlace()
    with ev.capture(module, path):
        module(torch.zeros(2000))
        module(torch.ones(1), pair=Pair(2, 3))
    module(torch.zeros(1))
    first, second = ev.Reader(path)
    assert list(first) == ["args", "kwargs", "output"]
    assert (first["args"][0].sum(), first["output"].sum(), second["kwargs"]) == (0, 2000, {"pair": (2, 3)})
    assert ev.replay(module, path) == []


def test_a_call_that_raises_is_recorded(path):
    module = InPlace()
    with pytest.raises(ValueError, match="negative"), ev.capture(module, path):
        module(torch.tensor([-5.0]))
    record = ev.load(path)
    assert (record["args"][0].tolist(), record["output"], record["error"]) == (
        [-5],
        None,
        "ValueError: negative",
    )
    assert ev.replay(module, path) == []
    assert [found.path for found in ev.replay(torch.nn.Identity(), path)] == ["output", "error"]


def test_an_interrupted_call_is_recorded(path):
    class Interrupted(torch.nn.Module):
        def forward(self, x):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), ev.capture(module := Interrupted(), path):
        module(1)
    assert ev.load(path)["error"].startswith("KeyboardInterrupt")


def test_what_cannot_be_encoded_is_left_out_and_the_call_runs(path):
    class Logged(torch.nn.Module):
        def forward(self, x, log=repr):
            return {"y": x + 1, "handle": log}

    with pytest.warns(match=r"left out kwargs.log \(cannot encode"), ev.capture(module := Logged(), path):
        assert module(1, log=print) == {"y": 2, "handle": print}
    assert [steps for steps, _ in ev.load(path)["left_out"]] == [("kwargs", "log"), ("output", "handle")]
    found = ev.replay(module, path)
    assert [difference.path for difference in found] == ["kwargs.log", "output.handle"]
    assert "capture left it out" in str(found[0])


@pytest.mark.parametrize("has_reference", [True, False])
def test_a_capture_that_saw_no_call_changes_nothing(path, has_reference):
    module = torch.nn.Identity()
    if has_reference:
        with ev.capture(module, path):
            module(1)
    before = {file: file.read_bytes() for file in path.parent.iterdir()}
    with pytest.raises(RuntimeError, match="saw no call"), ev.capture(module, path):
        module.forward(1)
    with pytest.raises(KeyError), ev.capture(module, path):
        raise KeyError
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == before


def test_a_file_with_no_call_cannot_be_replayed(path):
    ev.Writer(path).close()
    with pytest.raises(ev.DecodeError, match="holds no call"):
        ev.replay(torch.nn.Identity(), path)


def test_the_calls_before_a_crash_can_be_replayed(path):
    with ev.capture(module := torch.nn.Identity(), path):
        module(torch.ones(2))
        (crashed := path.with_name("crashed.ev")).write_bytes(path.read_bytes())
    with pytest.raises(ev.TruncatedError, match="unfinished=True"):
        ev.replay(module, crashed)
    assert ev.replay(module, crashed, unfinished=True) == []


def test_a_compiled_model_is_captured_or_refused(path):
    model, x = torch.nn.Sequential(torch.nn.Linear(2, 2)), torch.ones(2)
    (compiled := torch.compile(model, backend="eager"))(x)
    with ev.capture(compiled, path):
        compiled(x)
    assert ev.replay(compiled, path) == ev.replay(model, path) == []
    with contextlib.suppress(RuntimeError), ev.capture(model[0], path):
        compiled(x)
    assert len(ev.Reader(path)) == 1


@pytest.mark.parametrize("tokens", [3, 100])
def test_arguments_that_were_one_tensor_are_one_again(path, tokens):
    module, x = torch.nn.MultiheadAttention(32, 2, batch_first=True).eval(), torch.randn(1, tokens, 32)
    with ev.capture(module, path), torch.no_grad():
        module(x, x, x)
    with ev.capture(module.requires_grad_(False), path, "a"):
        module(*[x.requires_grad_()] * 3)
    assert ev.replay(module, path) == []


@pytest.mark.parametrize("reentrant", [False, True])
def test_autocast_checkpointing_and_dropout_replay_exactly(path, reentrant):
    module = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Dropout(), torch.nn.Linear(8, 8))
    with ev.capture(module, path):
        with torch.autocast("cpu"):
            output = checkpoint(module, torch.ones(8, requires_grad=True), use_reentrant=reentrant)
        output.sum().backward()
    state = torch.get_rng_state()
    assert (len(ev.Reader(path)), ev.replay(module, path)) == (1, [])
    assert state.equal(torch.get_rng_state())


def test_a_replayed_call_that_raises_gives_its_text(path):
    with ev.capture(module := torch.nn.Linear(2, 2), path):
        module(torch.ones(2))
    assert "error: missing: only in the second: RuntimeError: mat1" in str(
        ev.replay(torch.nn.Linear(3, 2), path)[-1]
    )


def test_inputs_are_cast_where_dtypes_are_ignored(path):
    with ev.capture(module := torch.nn.Linear(64, 64), path):
        module(torch.randn(64))
    (found,) = ev.replay(module.bfloat16(), path, ignore="dtype")
    assert (found.kind, 40 < found.snr < 60) == ("values", True)
    assert ev.replay(module, path, ignore=["dtype"], atol=0.05) == []


def test_a_plain_function_is_replayed(path):
    with ev.capture(module := torch.nn.ReLU(), path):
        module(torch.tensor([-1.0, 2.0]))
    assert ev.replay(torch.relu, path) == []
    assert (
        ev.replay(lambda x: [x.clip(0).astype("f8")], path, framework="numpy", ignore=("containers", "dtype"))
        == []
    )


def test_a_file_cannot_make_replay_call_anything_else(path):
    ev.save({"args": ({},), "kwargs": {}, "output": {}, "classes": [(("args", 0), "builtins", "set")]}, path)
    assert ev.replay(torch.nn.Identity(), path) == []
    ev.save([1], path)
    with pytest.raises(ev.DecodeError, match="not a call"):
        ev.replay(torch.nn.Identity(), path)


@pytest.mark.parametrize("name", ["gpt2", "sliding", "t5"])
def test_generation_replays_exactly_until_a_weight_changes(path, name):
    model = tiny(name)
    with ev.capture(model, path):
        model.generate(TOKENS, max_new_tokens=4, do_sample=False)
    assert len(ev.Reader(path)) == 4
    assert ev.replay(model, path) == []
    with torch.no_grad():
        model.lm_head.weight[49, 0] += 1
    found = ev.replay(model, path)
    assert [(d.record, d.path, d.index[-1]) for d in found] == [(n, "output.logits", 49) for n in range(4)]


@pytest.mark.parametrize("name", ["gpt2", "sliding"])
def test_a_cache_comes_back_and_gives_identical_logits(name):
    model, token = tiny(name), torch.tensor([[3]])
    output = model(TOKENS, use_cache=True)
    loaded = ev.loads(ev.dumps(output), framework="torch")
    assert type(loaded["cache"]) is transformers.DynamicCache
    logits = [model(token, cache=side["cache"]).logits for side in (output, loaded)]
    assert torch.equal(*logits)


def test_a_cache_is_readable_without_transformers(path):
    path.write_bytes(saved(tiny("gpt2")(TOKENS, use_cache=True).cache))
    code = """
        import sys, evalue_codec as ev
        sys.modules["transformers"] = None
        for framework in ("numpy", "torch"):
            cache = ev.load(sys.argv[1], framework=framework)
            print(cache.name, tuple(cache.value["layers"][1]["keys"].shape))
    """
    assert run_python(code, path) == "transformers.DynamicCache (1, 2, 6, 8)\n" * 2


def test_other_cache_layers_are_refused():
    cache = transformers.DynamicCache()
    cache.layers.append(transformers.StaticLayer(max_cache_len=4))
    with pytest.raises(ev.EncodeError, match="StaticLayer"):
        ev.dumps(cache)


@pytest.mark.parametrize("kind", [transformers.BatchEncoding, transformers.BatchFeature])
def test_batches_go_in_as_they_come(kind):
    assert ev.dumps(kind({"input_ids": TOKENS})) == ev.dumps({"input_ids": TOKENS})


def test_grad_mode_is_replayed(path):
    model = tiny("t5")
    with ev.capture(model, path):
        model(TOKENS, decoder_input_ids=TOKENS)
        with torch.no_grad():
            model(TOKENS, decoder_input_ids=TOKENS)
    assert ["grad" in record for record in ev.Reader(path)] == [True, False]
    assert ev.replay(model, path) == []
