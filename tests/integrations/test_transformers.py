import dataclasses

import peft
import pytest
import torch
import transformers
from transformers.modeling_outputs import CausalLMOutputWithPast

import evalue_codec as ev

CONFIGS = [
    transformers.GPT2Config(n_layer=1, dtype=torch.bfloat16, my_own=(1, 2)),
    transformers.T5Config(
        feed_forward_proj="gated-gelu", tie_word_embeddings=False, transformers_version="4.0"
    ),
    transformers.CLIPConfig(),
    transformers.ResNetConfig(id2label={0: "cat", 1: "dog", 2: "eel"}),
]


@pytest.mark.parametrize("config", CONFIGS, ids=lambda config: config.model_type)
def test_a_config_is_stored_whole(config):
    stored = ev.loads(ev.dumps(config))
    assert stored.keys() == config.to_dict().keys()
    assert type(config)(**stored).to_dict() == config.to_dict()
    typed = ev.loads(ev.dumps(config), type=type(config))
    assert typed == config
    assert typed.to_dict() == config.to_dict()


def test_another_models_config_is_refused():
    with pytest.raises(ev.ValidationError, match="'gpt2' model"):
        ev.loads(ev.dumps(CONFIGS[0]), type=transformers.T5Config)


def test_a_lora_config_a_batch_and_an_output():
    for value in (
        peft.LoraConfig(r=4, target_modules=["q", "v"], task_type="CAUSAL_LM"),
        transformers.BatchEncoding({"input_ids": [[1, 2]]}),
        CausalLMOutputWithPast(logits=torch.ones(1)),
    ):
        found = ev.loads(ev.dumps(value), type=type(value))
        assert type(found) is type(value)
        assert found == value


def test_a_module_is_stored_by_its_state_dict():
    @dataclasses.dataclass(eq=False)
    class Network(torch.nn.Module):
        width: int

        def __post_init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(self.width, 1)

    for module in (Network(2), torch.nn.Sequential(torch.nn.ReLU())):
        with pytest.raises(ev.EncodeError, match=r"store its state_dict\(\)"):
            ev.dumps(module)
