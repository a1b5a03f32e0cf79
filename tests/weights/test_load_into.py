"""Filling real models: ties, optimizers, the meta device and large compressed files."""

import accelerate
import numpy as np
import pytest
import torch
import transformers

import evalue_codec as ev
from evalue_codec._format import limits

LLAMA = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}


def llama(**options):
    return transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=64, **LLAMA, **options))


def test_a_tie_needs_one_value(path):
    untied, tied = llama(), llama(tie_word_embeddings=True)
    before = tied.lm_head.weight.clone()
    ev.save(untied.state_dict(), path)
    with pytest.raises(ev.ValidationError, match=r"model.embed_tokens.weight.*ties it to .*lm_head.weight"):
        ev.load_into(tied, path)
    assert torch.equal(tied.lm_head.weight, before)
    untied.lm_head.weight.data = (
        untied.model.embed_tokens.weight.detach().T.clone(memory_format=torch.contiguous_format).T
    )
    ev.save(untied.state_dict(), path)
    assert torch.equal(ev.load_into(tied, path).lm_head.weight, untied.lm_head.weight)


def test_views_that_overlap_in_part(path):
    whole = np.zeros((2, 2))
    target = {"whole": whole, "row": whole[1], "column": whole[:, 0]}
    ev.save({"whole": np.eye(2), "row": np.array([0.0, 1]), "column": np.array([1.0, 0])}, path)
    assert ev.load_into(target, path)["whole"].tolist() == [[1, 0], [0, 1]]
    ev.save({"whole": np.eye(2), "row": np.array([0.0, 7]), "column": np.array([1.0, 0])}, path)
    with pytest.raises(ev.ValidationError, match="whole: the target ties it to row"):
        ev.load_into(target, path)


def training_state():
    model = torch.nn.Linear(2, 2)
    optimizer = torch.optim.Adam(model.parameters())
    return {"model": model, "optimizer": optimizer, "schedule": torch.optim.lr_scheduler.StepLR(optimizer, 1)}


def step(state):
    state["optimizer"].zero_grad()
    state["model"](torch.ones(2)).square().sum().backward()
    state["optimizer"].step()
    state["schedule"].step()
    return state["model"].weight


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_what_has_load_state_dict_is_restored_through_it(path, device):
    trained = training_state()
    step(trained)
    ev.save({name: item.state_dict() for name, item in trained.items()}, path)
    with torch.device(device):
        resumed = training_state()
    optimizer = resumed["optimizer"]
    assert ev.load_into(resumed, path)["optimizer"] is optimizer
    assert torch.equal(step(resumed), step(trained))


def test_an_object_is_never_replaced_by_its_state(path):
    ev.save({"random": torch.Generator().get_state(), "config": transformers.GPT2Config(n_layer=1)}, path)
    with pytest.raises(ev.ValidationError, match="random: expected Generator"):
        ev.load_into({"random": torch.Generator(), "config": None}, path)
    assert ev.load_into({"random": None, "config": transformers.GPT2Config()}, path)["config"].n_layer == 1


def test_a_model_on_the_meta_device(path):
    original = llama(tie_word_embeddings=True)
    ev.save(original.state_dict(), path)
    with torch.device("meta"):
        empty = llama()
    with pytest.raises(ev.ValidationError, match="rotary_emb.inv_freq.*include_buffers=False"):
        ev.load_into(empty, path)
    assert empty.lm_head.weight.is_meta
    with accelerate.init_empty_weights(include_buffers=False):
        empty = llama(tie_word_embeddings=True)
    empty.tie_weights()
    ev.load_into(empty, path)
    ids = torch.arange(8)[None]
    assert torch.equal(empty(ids).logits, original(ids).logits)
    assert empty.lm_head.weight is empty.model.embed_tokens.weight
    assert type(empty.lm_head.weight) is torch.nn.Parameter and empty.lm_head.weight.requires_grad


def test_what_save_compresses_opens_under_the_default_limits(path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_RECORD_BYTES", 1 << 20)  # in place of 4 GiB
    weights = [np.zeros(size << 18, np.uint8) for size in (1, 40)]
    ev.save({"weights": weights, "step": 7}, path, compress="zstd")
    assert path.stat().st_size < 1 << 20
    assert ev.load(path, limits=ev.Limits())["weights"][1].shape == weights[1].shape
    given = ev.Limits(max_record_bytes=1 << 20)
    assert ev.load(path, select="step", limits=given) == 7
    assert next(iter(ev.Reader(path, fields="step", limits=given))) == {"step": 7}
    for select in (None, "weights", "weights[1][0]"):
        with pytest.raises(ev.LimitError):
            ev.load(path, select=select, limits=given)


@pytest.fixture(scope="module")
def lazy_device():
    import torch._lazy.ts_backend

    torch._lazy.ts_backend.init()
    return "lazy"


def test_tensors_on_a_device_without_addresses_are_not_taken_for_tied(path, lazy_device):
    target = {key: torch.zeros(2, device=lazy_device) for key in "ab"}
    ev.save({"a": torch.ones(2)}, path)
    with pytest.raises(ev.ValidationError, match="b: the file lacks it"):
        ev.load_into(target, path)
    assert ev.load_into({"a": target["a"], "b": target["a"]}, path)["b"].tolist() == [1, 1]
    ev.save({"a": torch.full((2,), 2.0), "b": torch.full((2,), 3.0)}, path)
    assert [tensor.tolist() for tensor in ev.load_into(target, path).values()] == [[2, 2], [3, 3]]
    ev.distributed.save(target, path.parent / "ck")
    assert ev.load_into(dict.fromkeys("ab"), path.parent / "ck")["b"].tolist() == [3, 3]


@pytest.mark.parametrize("save", [ev.save, ev.distributed.save])
def test_views_on_a_device_without_addresses_are_saved_apart(path, lazy_device, save):
    def views(a, b):
        return {"a": a, "transposed": a.t(), "top": a[:64], "bottom": a[64:], "other": b[64:], "tied": a}

    tensors = torch.rand(2, 128, 128)
    save(views(*(tensor.to(lazy_device) for tensor in tensors)), path)
    loaded = ev.load_into(dict.fromkeys(views(*tensors)), path)
    assert [key for key, view in views(*tensors).items() if not np.array_equal(loaded[key], view)] == []


def test_views_on_a_device_without_addresses_are_filled_apart(path, lazy_device):
    whole = torch.zeros(2, 2, device=lazy_device)
    ev.save({"top": torch.ones(2)}, path)
    with pytest.raises(ev.ValidationError, match="bottom: the file lacks it"):
        ev.load_into({"top": whole[0], "bottom": whole[1]}, path)
    ev.save({"top": torch.ones(2), "bottom": torch.full((2,), 2.0)}, path)
    ev.load_into({"top": whole[0], "bottom": whole[1]}, path)
    assert whole.tolist() == [[1, 1], [2, 2]]


def test_an_array_and_a_tensor_over_one_memory_are_tied(path):
    array = np.zeros(2, "f4")
    ev.save({"a": np.ones(2, "f4")}, path)
    assert ev.load_into({"a": array, "b": torch.from_numpy(array)}, path)["b"].tolist() == [1, 1]
