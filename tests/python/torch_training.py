"""Small forms of the models that torch.compile is tested on, and the comparison with eager PyTorch."""

import copy
import logging
import warnings

import pytest
import torch

import omnifer.torch

VOCABULARY = 96
MODELS = ("bert", "gpt2", "llama", "resnet18")


class Classifier(torch.nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, images, labels):
        return {"loss": torch.nn.functional.cross_entropy(self.network(images), labels)}


def build(name, device, dropout=0.0, width=64):
    """GPT-2's head is tied to its embedding, and Llama's query heads share keys."""
    torch.manual_seed(0)
    if name == "resnet18":
        import torchvision

        return Classifier(torchvision.models.resnet18(num_classes=10)).to(device)
    import transformers

    sizes = {"vocab_size": VOCABULARY, "hidden_size": width, "num_hidden_layers": 2, "num_attention_heads": 4}
    sizes |= {"use_cache": False, "bos_token_id": 1, "eos_token_id": 2}
    if name == "bert":
        rates = {"hidden_dropout_prob": dropout, "attention_probs_dropout_prob": dropout}
        model = transformers.BertForMaskedLM(transformers.BertConfig(intermediate_size=128, **sizes, **rates))
    elif name == "gpt2":
        rates = {"attn_pdrop": dropout, "embd_pdrop": dropout, "resid_pdrop": dropout}
        model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes, **rates))
        model.loss_type = "ForCausalLM"  # Else it logs that it takes that one, which breaks the graph.
    else:
        config = transformers.LlamaConfig(
            intermediate_size=128, num_key_value_heads=2, attention_dropout=dropout, **sizes
        )
        model = transformers.LlamaForCausalLM(config)
    return model.to(device).train()


def batch(name, device, seed=0, rows=4, length=24):
    """Something to learn: rows that count upwards, or pictures whose brightness tells their class."""
    generator = torch.Generator().manual_seed(seed)
    if name == "resnet18":
        labels = torch.randint(10, (2 * rows,), generator=generator)
        images = torch.randn(2 * rows, 3, length + 16, length + 16, generator=generator) + labels.view(-1, 1, 1, 1) / 3
        return {"images": images.to(device), "labels": labels.to(device)}
    tokens = (torch.randint(VOCABULARY, (rows, 1), generator=generator) + torch.arange(length)) % VOCABULARY
    mask = torch.arange(length) < torch.randint(length // 2, length + 1, (rows, 1), generator=generator)
    given = {"input_ids": tokens, "attention_mask": mask.long(), "labels": tokens.masked_fill(~mask, -100)}
    return {key: tensor.to(device) for key, tensor in given.items()}


def compiled_copy(model, **settings):
    return torch.compile(copy.deepcopy(model), backend="omnifer", **settings)


def loss_of(model, given, dtype=None):
    with torch.autocast(next(model.parameters()).device.type, dtype, enabled=dtype is not None):
        return model(**given)["loss"]


def gradients(model, given, dtype=None):
    """By name, with the loss and the buffers as they then are."""
    model.zero_grad()
    loss = loss_of(model, given, dtype)
    scale = 256 if dtype == torch.float16 else 1
    (loss * scale).backward()
    results = {name: parameter.grad / scale for name, parameter in model.named_parameters()}
    results |= {name: buffer.clone() for name, buffer in model.named_buffers()}
    return {"loss": loss.detach(), **{name.removeprefix("_orig_mod."): value for name, value in results.items()}}


def errors(got, expected):
    """Each tensor's error as a share of its norm. Some gradients are zero but for rounding, as that of the keys'
    bias is, so no norm counts as less than a thousandth of the median."""
    assert got.keys() == expected.keys()
    norms = {name: tensor.double().norm().item() for name, tensor in expected.items()}
    floor = sorted(norms.values())[len(norms) // 2] / 1000
    return {name: (got[name].double() - expected[name]).norm().item() / max(norms[name], floor) for name in got}


def assert_close(got, expected, tolerance=1e-4):
    wrong = {name: error for name, error in errors(got, expected).items() if not error <= tolerance}
    assert not wrong, wrong


def total(statistic):
    return sum(session.statistics()[statistic] for session in omnifer.torch.sessions())


def compare(function, *inputs, tolerance=1e-4, **settings):
    """Holds a compiled function's results, their strides and their gradients to eager PyTorch's."""

    def outcome(run):
        leaves = [x.detach().clone().requires_grad_(x.is_floating_point()) for x in inputs]
        results = torch.utils._pytree.tree_leaves(run(*leaves))
        varying = [result for result in results if result.requires_grad]
        slopes = [torch.arange(y.numel(), device=y.device).cos().view(y.shape).to(y.dtype) for y in varying]
        sources = [x for x in leaves if x.requires_grad]
        return results, torch.autograd.grad(varying, sources, slopes, materialize_grads=True) if varying else []

    got, expected = outcome(torch.compile(function, backend="omnifer", fullgraph=True, **settings)), outcome(function)
    torch.testing.assert_close(got, expected, rtol=tolerance, atol=tolerance, equal_nan=True)
    assert [y.is_contiguous() for y in got[0]] == [y.is_contiguous() for y in expected[0]]


@pytest.fixture(autouse=True)
def afresh(monkeypatch):
    """Nothing is compiled yet, nothing may be left to PyTorch, and float32 is exact in eager convolutions too."""
    monkeypatch.setattr(logging.getLogger("torch.__trace"), "disabled", True)  # It would bury a failure.
    torch.compiler.reset()
    torch.manual_seed(0)
    omnifer.torch._program._sessions.clear()
    omnifer.torch._splitting._warned.clear()
    with warnings.catch_warnings(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        warnings.simplefilter("error", omnifer.torch.FallbackWarning)
        yield
