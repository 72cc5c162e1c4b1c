"""Exports a speech recogniser, a recurrent tagger and a detector from PyTorch, once, into the cache."""

import warnings

import catalog
import torch

WHISPER = "openai/whisper-tiny"


def exported(name, build, **options):
    """The path of the model. `build` gives the module and its example arguments."""
    path = catalog.path(name)
    if not path.exists():
        torch.manual_seed(0)
        module, arguments = build()
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            torch.onnx.export(module.eval(), arguments, str(partial), external_data=False, verbose=False, **options)
        partial.replace(path)
    return path


def whisper():
    from transformers import WhisperForConditionalGeneration

    return WhisperForConditionalGeneration.from_pretrained(WHISPER)


class Decoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.whisper = whisper()

    def forward(self, tokens, audio):
        hidden = self.whisper.model.decoder(input_ids=tokens, encoder_hidden_states=audio, use_cache=False)
        return self.whisper.proj_out(hidden.last_hidden_state[:, -1])


def whisper_encoder():
    def build():
        return whisper().model.encoder, (torch.zeros(1, 80, 3000),)

    return exported("published_whisper_encoder", build, dynamo=False, input_names=["features"], output_names=["audio"])


def whisper_decoder():
    def build():
        return Decoder(), (torch.arange(4)[None], torch.zeros(1, 1500, 384))

    shapes = ({1: "length"}, None)
    return exported("published_whisper_decoder", build, dynamo=True, dynamic_shapes=shapes, output_names=["logits"])


class Tagger(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = torch.nn.Embedding(100, 32)
        self.lstm = torch.nn.LSTM(32, 48, num_layers=2, bidirectional=True, batch_first=True)
        self.head = torch.nn.Linear(96, 9)

    def forward(self, tokens):
        return self.head(self.lstm(self.embedding(tokens))[0]).log_softmax(-1)


def tagger():
    def build():
        return Tagger(), (torch.arange(5)[None],)

    axes = {"tokens": {0: "batch", 1: "length"}}
    return exported("lstm_tagger", build, dynamo=False, input_names=["tokens"], dynamic_axes=axes)


def detector():
    """Faster R-CNN with seeded weights: resizing, anchors, top-k, RoiAlign over a pyramid, and NMS twice."""

    def build():
        from torchvision.models.detection import fasterrcnn_mobilenet_v3_large_320_fpn

        module = fasterrcnn_mobilenet_v3_large_320_fpn(weights=None, weights_backbone=None, num_classes=4)
        # Without statistics that suit the weights, the features vanish and all scores tie.
        for layer in module.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = 1.0
        with torch.no_grad():
            module.backbone.train()(module.transform(list(torch.rand(2, 3, 240, 320)))[0].tensors)
        return module, ([torch.rand(3, 240, 320)],)

    axes = {"image": {1: "height", 2: "width"}}
    return exported("faster_rcnn", build, dynamo=False, opset_version=17, input_names=["image"], dynamic_axes=axes)
