"""A script: writes the Llama of one folder into another as model.gguf, with every matrix in Q4_0 and no tokenizer."""

import json
import sys
from pathlib import Path

import gguf
import llama_cpp
import numpy as np
import safetensors.torch


def _interleaved(matrix: np.ndarray, heads: int) -> np.ndarray:
    """transformers rotates a head's two halves against each other, and llama.cpp its neighbours."""
    return matrix.reshape(heads, 2, -1, matrix.shape[1]).swapaxes(1, 2).reshape(matrix.shape)


def _write_floats(source: Path, file: Path) -> None:
    config = json.loads((source / "config.json").read_text())
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(file, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in safetensors.torch.load_file(source / "model.safetensors").items():
        values, part = tensor.float().numpy(), name.split(".")[-2]
        values = _interleaved(values, heads[part]) if part in heads else values
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write(source: Path, folder: Path) -> None:
    folder.mkdir()
    floats = folder / "floats.gguf"
    _write_floats(source, floats)
    options = llama_cpp.llama_model_quantize_default_params()
    # Otherwise the head would keep eight bits, which the other engines' has not.
    options.ftype, options.pure = llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0, True
    if llama_cpp.llama_model_quantize(bytes(floats), bytes(folder / "model.gguf"), options):
        sys.exit("llama.cpp could not quantise the model")
    floats.unlink()


if __name__ == "__main__":
    write(Path(sys.argv[1]), Path(sys.argv[2]))
