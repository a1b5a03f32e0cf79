"""`load_into` from the files that people have."""

import json
import tracemalloc
import warnings

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import evalue_codec as ev

pytestmark = pytest.mark.torch

CONFIG = transformers.LlamaConfig(
    hidden_size=32,
    intermediate_size=64,
    num_hidden_layers=2,
    num_attention_heads=2,
    vocab_size=99,
    pad_token_id=0,
    tie_word_embeddings=True,
)


def llama(seed, kind=transformers.LlamaForCausalLM):
    torch.manual_seed(seed)
    return kind(CONFIG)


def assert_equal(first, second):
    assert ev.diff(list(first.state_dict().values()), list(second.state_dict().values())) == []


@pytest.fixture(params=["1GB", "20KB"])
def hub(request, tmp_path):
    llama(0).save_pretrained(tmp_path / "hub", max_shard_size=request.param)
    return tmp_path / "hub"


def test_a_hub_folder_that_leaves_a_tied_weight_out(hub):
    model = ev.load_into(llama(1), hub)
    assert_equal(model, llama(0))
    assert model.lm_head.weight is model.model.embed_tokens.weight


def test_a_hub_folder_at_a_url_into_a_model_on_the_meta_device(hub):
    import accelerate
    import fsspec

    fsspec.filesystem("memory").put(str(hub), f"/{hub.parent.name}", recursive=True)
    with accelerate.init_empty_weights(include_buffers=False):
        model = llama(1)
    model.tie_weights()
    assert_equal(ev.load_into(model, f"memory://{hub.parent.name}"), llama(0))


def test_the_command_takes_the_folder_as_one_value(hub, evalue):
    assert "1 record" in evalue("inspect", "hub").text
    assert evalue("convert", "hub/", "model.ev").status == evalue("diff", "hub", "model.ev").status == 0
    assert_equal(ev.load_into(llama(1), "model.ev"), llama(0))
    evalue("convert", "hub", next(hub.glob("*.safetensors"))).assert_fails("is an input")
    ev.save(1, "hub/a.ev")
    assert evalue("get", "hub", ".").json == 1


@pytest.mark.parametrize("hub", ["20KB"], indirect=True)
def test_an_index_that_does_not_fit_its_folder(hub):
    index = hub / "model.safetensors.index.json"
    homes = json.loads(index.read_text())["weight_map"]
    for changed, cause in (
        ({"x": "../a.safetensors"}, "not in the folder"),
        ({"x": homes["model.norm.weight"]}, 'lacks "x"'),
    ):
        index.write_text(json.dumps({"weight_map": homes | changed}))
        with pytest.raises(ev.DecodeError, match=cause):
            ev.load_into(llama(1), hub)


def small(seed):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Conv2d(8, 32, 3), nn.BatchNorm2d(32), nn.Linear(1000, 1000))


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.safetensors", safetensors.torch.save_file),
        ("a.pt", torch.save),
        (
            "a.ckpt",
            lambda state, path: torch.save(
                {
                    key: tensor.t().contiguous().t() if tensor.ndim == 2 else tensor
                    for key, tensor in state.items()
                },
                path,
            ),
        ),
        ("old.pth", lambda state, path: torch.save(state, path, _use_new_zipfile_serialization=False)),
    ],
)
def test_files_of_other_formats(tmp_path, name, save):
    save(small(0).state_dict(), tmp_path / name)
    ev.load_into(small(1), tmp_path / name)
    model = small(1).to(memory_format=torch.channels_last)
    tracemalloc.start()
    ev.load_into(model, tmp_path / name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_equal(model.to(memory_format=torch.contiguous_format), small(0))
    assert peak < 2_000_000 or name == "old.pth"  # which has no index of its tensors


def test_a_whole_training_state_from_torch_save(tmp_path):
    model = small(0)
    optimizer = torch.optim.Adam(model.parameters())
    model[2](torch.ones(1000)).sum().backward()
    optimizer.step()
    views = torch.arange(9000.0)
    state = {
        "model": model.state_dict(),
        "optimizer": optimizer.state_dict(),
        "step": 3,
        "tail": views[5000:],
    }
    torch.save(state, tmp_path / "a.pt")
    fresh = small(1)
    target = {
        "model": fresh,
        "optimizer": torch.optim.Adam(fresh.parameters()),
        "step": 0,
        "tail": torch.zeros(4000),
    }
    ev.load_into(target, tmp_path / "a.pt")
    assert ev.diff(target | {key: target[key].state_dict() for key in ("model", "optimizer")}, state) == []
    assert_equal(ev.load_into(small(1), tmp_path / "a.pt", select="model"), model)


def wrapped(model):
    return nn.ModuleDict({"module": model})


def compiled_inside(model):
    model[1] = torch.compile(model[1])
    return model


@pytest.mark.parametrize("saved", [lambda model: model, torch.compile, wrapped, compiled_inside])
@pytest.mark.parametrize("loading", [lambda model: model, lambda model: torch.compile(wrapped(model))])
def test_the_prefixes_of_compiled_and_wrapped_models(path, saved, loading):
    ev.save(saved(small(0)).state_dict(), path)
    assert_equal(ev.load_into(loading(small(1)), path), small(0))


def test_a_mismatch_suggests_the_options_that_fit(hub):
    def fitted(model):
        before = ev.digest(model.state_dict())
        options = {}
        for _ in range(3):
            try:
                return ev.load_into(model, hub, **options), options
            except ev.ValidationError as error:
                options |= eval(f"dict({str(error).partition('as intended, give ')[2]})")
                assert ev.digest(model.state_dict()) == before
        raise AssertionError(options)

    model, options = fitted(llama(1, transformers.LlamaModel).bfloat16())
    assert options == {"rename": {"model.": ""}, "cast": True}
    assert_equal(model, llama(0).model.bfloat16())
    assert fitted(llama(1, transformers.LlamaForSequenceClassification))[1] == {"optional": ["score.weight"]}
    headless = llama(1)
    headless.model.norm = nn.Identity()
    assert fitted(headless)[1] == {"ignore": ["model.norm.weight"]}


def test_renaming(path):
    ev.save({"a.w": np.ones(1), "b.w": np.zeros(1), "a.gamma": np.ones(1)}, path)
    target = {"a.w": np.full(1, 5.0), "b.w": np.full(1, 5.0)}
    ev.load_into(target, path, rename={"a.": "b.", "b.": "a."}, ignore="*gamma")
    assert (target["a.w"][0], target["b.w"][0]) == (0, 1)
    assert ev.load_into({"g": np.zeros(1)}, path, rename=lambda name: name[2:3], ignore="*.w")["g"] == 1
    with pytest.raises(ev.ValidationError, match="the file lacks it"):  # two stored names become one
        ev.load_into({"w": np.zeros(1)}, path, rename={"a.": "", "b.": ""}, ignore="*gamma")


def test_an_optional_tensor_on_the_meta_device_is_refused(path):
    ev.save({"weight": np.ones((1, 1), "f4")}, path)
    with pytest.raises(ev.ValidationError, match="bias: it is on the meta device"):
        ev.load_into(nn.Linear(1, 1, device="meta"), path, optional="bias")


DTYPES = st.sampled_from(
    [torch.float64, torch.float32, torch.bfloat16, torch.float16, torch.int64, torch.uint8, torch.bool]
)
NUMBERS = st.sampled_from(
    [0, 1, -1, 0.1, 255, 257, 7e4, 2**24 + 1, 1e39, 2.0**63, float("inf"), float("nan")]
)


@given(NUMBERS, DTYPES, DTYPES, st.booleans())
def test_a_cast_rounds_as_torch_does_and_changes_nothing_else(
    tmp_path_factory, number, source, dtype, as_numpy
):
    stored = torch.tensor([number], dtype=torch.float64).to(source)
    expected = stored.to(dtype)
    is_rounded = source.is_floating_point and dtype.is_floating_point and bool(expected.isfinite())
    fits = is_rounded or (
        repr(float(expected)) == repr(float(stored)) and (stored.isnan() or expected.item() == stored.item())
    )
    path = tmp_path_factory.getbasetemp() / "cast.ev"
    ev.save([stored], path, sync=False)
    target = torch.zeros(1, dtype=dtype)
    target = ev.loads(ev.dumps(target)) if as_numpy else target
    with warnings.catch_warnings(action="error"):
        if fits:
            assert ev.diff(ev.load_into([target], path, cast=True), [expected]) == []
        else:
            with pytest.raises(ev.ValidationError, match="cannot hold its"):
                ev.load_into([target], path, cast=True)


def following_the_advice(model, file, **options):
    """Give the options that each error suggests, and return the last error's text, or None if it loads."""
    while True:
        try:
            ev.load_into(model, file, **options)
            return None
        except ev.ValidationError as error:
            suggested = eval(f"dict({str(error).partition('as intended, give ')[2]})")
            if options == options | suggested:
                return str(error)
            options |= suggested


@pytest.mark.parametrize("options", [{}, {"ignore": "*_[gv]"}])
def test_advice_never_leaves_out_a_weight_that_has_another_name(path, options):
    state = {"0.weight_g": torch.ones(2, 1), "0.weight_v": torch.ones(2, 2), "0.bias": torch.ones(2)}
    ev.save(state, path)
    assert "under other names" in following_the_advice(nn.Sequential(nn.Linear(2, 2)), path, **options)


def test_advice_on_experts_that_must_be_fused(tmp_path):
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2, "num_key_value_heads": 2}
    config = transformers.MixtralConfig(vocab_size=9, num_hidden_layers=1, num_local_experts=2, **sizes)
    transformers.MixtralForCausalLM(config).save_pretrained(tmp_path)
    assert "from_pretrained" in following_the_advice(transformers.MixtralForCausalLM(config), tmp_path)


def test_advice_on_surplus_layers_spares_the_others(path):
    def stack(depth):
        return nn.Sequential(*(nn.Linear(2, 2) for _ in range(depth)))

    saved, model = stack(5), stack(2)
    ev.save(saved.state_dict(), path)
    assert following_the_advice(model, path) is None
    assert_equal(model, saved[:2])


@pytest.mark.parametrize("keeps_index", [True, False])
def test_a_single_file_beside_shards_is_ambiguous(tmp_path, evalue, keeps_index):
    llama(0).save_pretrained(tmp_path / "old")
    llama(1).save_pretrained(tmp_path / "hub", max_shard_size="20KB")
    (tmp_path / "old/model.safetensors").rename(tmp_path / "hub/model.safetensors")
    if not keeps_index:
        (tmp_path / "hub/model.safetensors.index.json").unlink()
    with pytest.raises(ev.DecodeError, match="ambiguous"):
        ev.load_into(llama(2), tmp_path / "hub")
    assert "ambiguous" in evalue("inspect", "hub").messages
    for shard in tmp_path.glob("hub/model-*"):
        shard.unlink()
    assert_equal(ev.load_into(llama(2), tmp_path / "hub"), llama(0))


def test_a_folder_with_a_state_dict_from_torch_save(tmp_path):
    torch.save(small(0).state_dict(), tmp_path / "pytorch_model.bin")
    assert_equal(ev.load_into(small(1), tmp_path), small(0))
