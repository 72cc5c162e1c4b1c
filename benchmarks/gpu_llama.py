"""A Llama with seeded 4-bit weights: in ONNX as onnxruntime's model builder lays one out, and in PyTorch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

# The widths are those of Llama 3.2 1B. With all its layers and words, the fp16 form would not fit into one file.
LAYERS, WIDTH, INNER, HEADS, KEY_HEADS, HEAD_SIZE, WORDS = 8, 2048, 8192, 32, 8, 64, 32000
BLOCK, POSITIONS, EPSILON = 32, 512, 1e-5
CONTRIB = "com.microsoft"


class Matrix:
    """Its elements are (field - 8) * scale, which float16 holds exactly."""

    def __init__(self, random: np.random.Generator, rows: int, depth: int) -> None:
        self.shape = (rows, depth)
        low, high = random.integers(1, 16, (2, rows, depth // BLOCK, BLOCK // 2), np.uint8)
        self.packed = low | high << 4
        self.scales = (random.integers(48, 96, (rows, depth // BLOCK)) / 2**14).astype(np.float16)

    def expanded(self) -> NDArray[np.float16]:
        import torch

        packed = torch.from_numpy(self.packed).cuda()
        steps = torch.stack([packed & 15, packed >> 4], -1).flatten(-2).half() - 8
        array: NDArray[np.float16] = (steps * torch.from_numpy(self.scales).cuda()[..., None]).cpu().numpy()
        return array.reshape(self.shape)


class Llama:
    def __init__(self) -> None:
        random = np.random.default_rng(0)
        sizes = {"qkv": ((HEADS + 2 * KEY_HEADS) * HEAD_SIZE, WIDTH), "o": (WIDTH, WIDTH)}
        sizes |= {"gate": (INNER, WIDTH), "up": (INNER, WIDTH), "down": (WIDTH, INNER)}
        self._matrices = {f"{name}{i}": Matrix(random, *size) for i in range(LAYERS) for name, size in sizes.items()}
        self._matrices["head"] = Matrix(random, WORDS, WIDTH)
        self._words = random.standard_normal((WORDS, WIDTH), np.float32).astype(np.float16)
        self._gains = random.uniform(0.8, 1.2, (2 * LAYERS + 1, WIDTH)).astype(np.float16)

    def in_onnx(self, packed: bool) -> bytes:
        angles = np.outer(np.arange(POSITIONS), 1e4 ** -np.linspace(0, 1, HEAD_SIZE // 2, endpoint=False))
        arrays: dict[str, NDArray[Any]] = {"words": self._words, "axes": np.array([1]), "one": np.array(1)}
        arrays |= {"cosines": np.cos(angles).astype(np.float16), "sines": np.sin(angles).astype(np.float16)}
        arrays |= {f"gain{i}": gain for i, gain in enumerate(self._gains)}
        nodes: list[NodeProto] = []

        def node(operator: str, *inputs: str, outputs: list[str] | None = None, **attributes: Any) -> str:
            names = outputs or [f"v{len(nodes)}"]
            nodes.append(helper.make_node(operator, inputs, names, **attributes))
            return names[0]

        def product(x: str, name: str, outputs: list[str] | None = None) -> str:
            matrix = self._matrices[name]
            arrays[name] = matrix.packed if packed else matrix.expanded().T
            if not packed:
                return node("MatMul", x, name, outputs=outputs)
            arrays[f"{name}_scales"] = matrix.scales
            sizes = {"N": matrix.shape[0], "K": matrix.shape[1], "block_size": BLOCK}
            return node("MatMulNBits", x, name, f"{name}_scales", outputs=outputs, domain=CONTRIB, **sizes)

        def add_and_normalize(x: str, y: str, number: int) -> tuple[str, str]:
            names = [f"normal{number}", "", "", f"sum{number}"]
            inputs = (x, y, f"gain{number}")
            return node(
                "SkipSimplifiedLayerNormalization", *inputs, outputs=names, domain=CONTRIB, epsilon=EPSILON
            ), names[3]

        last = node("Cast", node("Sub", node("ReduceSum", "attention_mask", "axes"), "one"), to=TensorProto.INT32)
        total = node("Cast", node("Gather", node("Shape", "attention_mask"), "one"), to=TensorProto.INT32)
        residual = node("Gather", "words", "input_ids")
        x = node("SimplifiedLayerNormalization", residual, "gain0", epsilon=EPSILON)
        for i in range(LAYERS):
            inputs = (
                product(x, f"qkv{i}"),
                "",
                "",
                f"past.{i}.key",
                f"past.{i}.value",
                last,
                total,
                "cosines",
                "sines",
            )
            names = [f"mixed{i}", f"present.{i}.key", f"present.{i}.value"]
            heads = {"num_heads": HEADS, "kv_num_heads": KEY_HEADS, "do_rotary": 1}
            mixed = node("GroupQueryAttention", *inputs, outputs=names, domain=CONTRIB, **heads)
            x, residual = add_and_normalize(residual, product(mixed, f"o{i}"), 2 * i + 1)
            gate = product(x, f"gate{i}")
            inner = node("Mul", node("Mul", gate, node("Sigmoid", gate)), product(x, f"up{i}"))
            x, residual = add_and_normalize(residual, product(inner, f"down{i}"), 2 * i + 2)
        product(x, "head", ["logits"])

        port = helper.make_tensor_value_info

        def cache(name: str) -> list[Any]:
            shape: list[str | int] = ["batch", KEY_HEADS, name, HEAD_SIZE]
            return [
                port(f"{name}.{i}.{part}", TensorProto.FLOAT16, shape)
                for i in range(LAYERS)
                for part in ("key", "value")
            ]

        text = [port("input_ids", TensorProto.INT64, ["batch", "new"])]
        text += [port("attention_mask", TensorProto.INT64, ["batch", "present"])]
        logits = port("logits", TensorProto.FLOAT16, ["batch", "new", WORDS])
        weights = [numpy_helper.from_array(array, name) for name, array in arrays.items()]
        graph = helper.make_graph(nodes, "llama", text + cache("past"), [logits, *cache("present")], weights)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid(CONTRIB, 1)]
        data: bytes = helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()
        return data

    def in_pytorch(self) -> Any:
        import torch
        from transformers import LlamaConfig, LlamaForCausalLM

        sizes: dict[str, Any] = {"hidden_size": WIDTH, "intermediate_size": INNER, "num_hidden_layers": LAYERS}
        sizes |= {"num_attention_heads": HEADS, "num_key_value_heads": KEY_HEADS, "vocab_size": WORDS}
        with torch.device("cuda"):
            model = LlamaForCausalLM(LlamaConfig(**sizes, rms_norm_eps=EPSILON, use_cache=False)).eval()
        arrays = {"model.embed_tokens": self._words, "model.norm": self._gains[-1]}
        arrays["lm_head"] = self._matrices["head"].expanded()
        for i in range(LAYERS):
            parts = np.split(self._matrices[f"qkv{i}"].expanded(), [WIDTH, WIDTH + KEY_HEADS * HEAD_SIZE])
            layer = {f"self_attn.{name}_proj": part for name, part in zip("qkv", parts, strict=True)}
            layer["self_attn.o_proj"] = self._matrices[f"o{i}"].expanded()
            layer |= {f"mlp.{name}_proj": self._matrices[f"{name}{i}"].expanded() for name in ("gate", "up", "down")}
            layer |= {"input_layernorm": self._gains[2 * i], "post_attention_layernorm": self._gains[2 * i + 1]}
            arrays |= {f"model.layers.{i}.{name}": array for name, array in layer.items()}
        model.load_state_dict({f"{name}.weight": torch.from_numpy(array) for name, array in arrays.items()})
        return model
