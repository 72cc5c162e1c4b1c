"""Each architecture as a PyTorch module that is ready to export."""

from collections.abc import Callable, Sequence

import torch
import torchvision
import transformers as hub
from torch import Tensor, nn
from zoo import Encoder

from . import networks


class FirstOutput(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Tensor) -> Tensor:
        return next(iter(self.model(x).values()))


def _deberta() -> nn.Module:
    sizes = {"hidden_size": 768, "num_hidden_layers": 6, "num_attention_heads": 12, "intermediate_size": 3072}
    positions = {"position_buckets": 256, "pos_att_type": ["p2c", "c2p"], "position_biased_input": False}
    config = hub.DebertaV2Config(**sizes, **positions, vocab_size=30000, relative_attention=True, share_att_key=True)
    return Encoder(hub.DebertaV2Model(config))


def _llama() -> nn.Module:
    sizes = {"hidden_size": 1024, "intermediate_size": 2816, "num_hidden_layers": 4, "max_position_embeddings": 4096}
    return Encoder(
        hub.LlamaModel(hub.LlamaConfig(**sizes, num_attention_heads=8, num_key_value_heads=2, use_cache=False))
    )


# Any other name is torchvision's.
BUILDERS: dict[str, Callable[[], nn.Module]] = {
    "whisper_encoder": lambda: FirstOutput(hub.WhisperModel(hub.WhisperConfig()).encoder),
    "deberta": _deberta,
    "bert_512": lambda: Encoder(hub.BertModel(hub.BertConfig(num_hidden_layers=6), add_pooling_layer=False)),
    "llama_prefill": _llama,
    "unet": networks.unet,
    "esrgan": networks.esrgan,
    "hifigan": lambda: hub.SpeechT5HifiGan(hub.SpeechT5HifiGanConfig(initializer_range=0.03)),
    "wav2vec2": lambda: FirstOutput(hub.Wav2Vec2Model(hub.Wav2Vec2Config(num_hidden_layers=6, mask_time_prob=0))),
    "lstm": networks.Tagger,
    "r3d": torchvision.models.video.r3d_18,
    "deeplab": lambda: FirstOutput(torchvision.models.segmentation.deeplabv3_mobilenet_v3_large(weights_backbone=None)),
    "yolo": networks.Yolo,
    "ranker": networks.Ranker,
    "stylizer": networks.stylizer,
    "vae_decoder": networks.vae_decoder,
    "unet3d": networks.unet3d,
    "audio_codec": networks.audio_codec,
    "inception_v3": lambda: torchvision.models.inception_v3(aux_logits=False, init_weights=False),
}


def build(name: str, example: Sequence[Tensor]) -> nn.Module:
    """With the statistics of a real batch, and with biases and gains that an exporter cannot drop."""
    torch.manual_seed(0)
    model = BUILDERS[name]() if name in BUILDERS else torchvision.models.get_model(name)
    model.eval().requires_grad_(False)
    for parameter in model.parameters():
        if parameter.dim() == 1:
            parameter.add_(torch.randn_like(parameter), alpha=0.02)
    if norms := [part for part in model.modules() if isinstance(part, nn.BatchNorm2d | nn.BatchNorm3d)]:
        for norm in norms:
            norm.momentum = 1.0
            norm.train()
        model(*(torch.cat([x, 2 * torch.randn_like(x)]) for x in example))
    return model.eval()
