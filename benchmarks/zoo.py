"""The benchmark models as PyTorch modules, with seeded random weights so that they need no download."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

SEED = 0


class Encoder(nn.Module):
    """A transformers model as a function from tokens and their mask to the last hidden state."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        hidden: Tensor = self.model(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        return hidden


class Decoder(nn.Module):
    """One step of a language model, with its key-value cache as plain tensors: key 0, value 0, key 1..."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, position_ids: Tensor, past: list[Tensor]
    ) -> tuple[Tensor, ...]:
        from transformers import DynamicCache

        cache = DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = self.model(
            input_ids=input_ids, attention_mask=attention_mask, position_ids=position_ids, past_key_values=cache
        ).logits
        return (logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values)))


def _fold_batch_norms(model: nn.Module) -> nn.Module:
    from torch.fx.experimental.optimization import fuse

    return fuse(model.eval())


def _convnet(name: str) -> nn.Module:
    import torchvision

    model = torchvision.models.get_model(name)
    # Untrained statistics let the activations decay to denormals: take them from one batch.
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
    model.train()(torch.randn(4, 3, 224, 224))
    return _fold_batch_norms(model)


def _vit() -> nn.Module:
    import torchvision

    model: nn.Module = torchvision.models.vit_b_16()
    return model


def _bert(**sizes: int) -> nn.Module:
    from transformers import BertConfig, BertModel

    return Encoder(BertModel(BertConfig(**sizes), add_pooling_layer=False))


def _gpt2() -> nn.Module:
    from transformers import GPT2Config, GPT2Model

    return Encoder(GPT2Model(GPT2Config(use_cache=False)))


def _gpt2_with_cache() -> nn.Module:
    from transformers import GPT2Config, GPT2LMHeadModel

    # With the default, smaller weights, greedy decoding repeats one token, which would prove little.
    return Decoder(GPT2LMHeadModel(GPT2Config(initializer_range=0.06)))


def _convnext() -> nn.Module:
    from torchvision.models import convnext_tiny

    model: nn.Module = convnext_tiny(layer_scale=0.5)  # The default would silence every block.
    return model


def _llama() -> nn.Module:
    from transformers import LlamaConfig, LlamaModel

    sizes: dict[str, Any] = {"hidden_size": 768, "intermediate_size": 2048, "num_hidden_layers": 8}
    return Encoder(LlamaModel(LlamaConfig(**sizes, num_attention_heads=12, num_key_value_heads=4, use_cache=False)))


def _published_resnet() -> nn.Module:
    import timm

    return _fold_batch_norms(timm.create_model("hf-hub:timm/resnet50.a1_in1k", pretrained=True))


BUILDERS: dict[str, Callable[[], nn.Module]] = {
    "resnet50": lambda: _convnet("resnet50"),
    "mobilenet_v2": lambda: _convnet("mobilenet_v2"),
    "vit": _vit,
    "bert": _bert,
    "minilm": lambda: _bert(hidden_size=384, num_hidden_layers=6, intermediate_size=1536),
    "gpt2": _gpt2,
    "gpt2_cache": _gpt2_with_cache,
    "timm_resnet50": _published_resnet,
    "convnext_tiny": _convnext,
    "llama": _llama,
}


def build(name: str) -> nn.Module:
    """The same weights on every call."""
    torch.manual_seed(SEED)
    with torch.no_grad():
        model = BUILDERS[name]().eval().requires_grad_(False)
        # Biases and ViT's head start at zero, and gains at one: exporters drop those, and they hide faults.
        for parameter in model.parameters():
            if parameter.min() == parameter.max():
                parameter.add_(torch.randn_like(parameter), alpha=0.02)
        return model
