"""Small models of today's families, with random weights, in the folders that onnxruntime-genai's builder writes."""

import json
import runpy
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import language_models
import tiny_models as tiny

from dev import clients

SWITCH = 300  # the length after which Phi turns by other angles
COMMON = {
    "vocab_size": 288,
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 640,
    "initializer_range": 0.1,
    "bos_token_id": tiny.START,
    "eos_token_id": tiny.END,
    "pad_token_id": tiny.END,
}
WINDOWED = {"head_dim": 32, "sliding_window": 16, "layer_types": ["sliding_attention", "full_attention"]}
FACTORS = {"short_factor": [1 + i / 16 for i in range(16)], "long_factor": [2.0 + i for i in range(16)]}
LINEAR = {
    "head_dim": 32,
    "layer_types": ["linear_attention", "full_attention"],
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 16,
    "rope_parameters": {
        "rope_type": "default",
        "rope_theta": 1e4,
        "partial_rotary_factor": 0.5,
        "mrope_section": [3, 3, 2],
        "mrope_interleaved": True,
    },
}
# transformers' class, and what its configuration has beside COMMON.
FAMILIES = {
    "llama": ("LlamaForCausalLM", {}),
    "qwen3": ("Qwen3ForCausalLM", {"head_dim": 32}),
    "qwen3.5": ("Qwen3_5ForConditionalGeneration", LINEAR),
    "gemma2": ("Gemma2ForCausalLM", WINDOWED),
    "gemma3": ("Gemma3ForCausalLM", WINDOWED),
    "phi3": ("Phi3ForCausalLM", {"original_max_position_embeddings": 640}),
    "phi3-long": (
        "Phi3ForCausalLM",
        {"original_max_position_embeddings": SWITCH, "rope_parameters": {"type": "longrope", **FACTORS}},
    ),
    "lfm2": ("Lfm2ForCausalLM", {"layer_types": ["conv", "full_attention"], "block_auto_adjust_ff_dim": False}),
    "gpt-oss": ("GptOssForCausalLM", {**WINDOWED, "num_local_experts": 4, "num_experts_per_tok": 2}),
}


def add_published_experts(path):
    """The builder quantises gpt-oss's experts from their published form: four-bit floats in scaled blocks of 32."""
    import torch
    from safetensors.torch import load_file, save_file

    tensors = load_file(path)
    for name in [name for name in tensors if name.endswith(("gate_up_proj", "down_proj"))]:
        experts, depth, columns = tensors[name].shape
        tensors[f"{name}_blocks"] = torch.randint(256, (experts, columns, depth // 32, 16), dtype=torch.uint8)
        tensors[f"{name}_scales"] = torch.randint(121, 123, (experts, columns, depth // 32), dtype=torch.uint8)
    save_file(tensors, path, {"format": "pt"})


def write_source(family, folder):
    import torch
    import transformers

    name, own = FAMILIES[family]
    kind, settings = getattr(transformers, name), COMMON | own
    if name.endswith("ConditionalGeneration"):
        pictures = {"depth": 1, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2, "out_hidden_size": 128}
        settings = {"text_config": settings, "vision_config": pictures}
    torch.manual_seed(0)
    kind(kind.config_class(**settings)).save_pretrained(folder)
    if family == "gemma3":  # The builder reads its angles where an older transformers had them.
        kind.config_class.rope_local_base_freq = 1e4
        angles = json.loads((folder / "config.json").read_text())["rope_parameters"]
        tiny.amend_json(folder / "config.json", rope_parameters=angles | angles["full_attention"])
    if family == "gpt-oss":
        add_published_experts(folder / "model.safetensors")
    tiny.write_tokenizer(folder)
    tiny.write_json(folder / "tokenizer_config.json", tokenizer_class="PreTrainedTokenizerFast", eos_token="<|end|>")


def built(family, precision, provider, *options):
    """Each is built once. The builder runs in this process, since importing it takes longer than its work."""
    folder = language_models.FOLDER / "-".join(["small", family, precision, provider, *options])
    if not folder.exists():
        with tempfile.TemporaryDirectory() as scratch:
            source, made = Path(scratch, "source"), Path(scratch, "made")
            write_source(family, source)
            words = ["", "-i", source, "-o", made, "-c", Path(scratch, "cache"), "-p", precision, "-e", provider]
            words += ["--extra_options", "hf_token=false", *options]
            packages = clients.wheels("genai")
            path = [str(packages), str(packages / "onnxruntime_genai" / "models"), *sys.path]
            with mock.patch.multiple(sys, argv=list(map(str, words)), path=path):
                runpy.run_module("onnxruntime_genai.models.builder", run_name="__main__")
            folder.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(made, folder)
    return folder
