"""Downloads a SmolLM model and converts it to GGUF.

This runs as a child process, with the model's name or directory and the output path as arguments.
It reports a failure on stdout.
"""

import json
import sys
from pathlib import Path
from typing import Any, NamedTuple

import gguf
import numpy as np
from filelock import FileLock
from gguf.utility import SafetensorsLocal
from huggingface_hub import snapshot_download
from rich.console import Console
from rich.progress import track

QuantizationType = gguf.GGMLQuantizationType
MODEL_FILE_PATTERNS = [
    "model*.safetensors",
    "config.json",
    "tokenizer*.json",
    "chat_template.jinja",
]


class Architecture(NamedTuple):
    pre_tokenizer_types: list[str]
    pre_tokenizer_name: str
    """llama.cpp's name for those steps."""
    quantization: Any


# Keys are Transformers' `model_type`. SmolLM3 has twice SmolLM2's weights, so each gets 4 bits.
ARCHITECTURES = {
    "llama": Architecture(["Digits", "ByteLevel"], "smollm", QuantizationType.Q8_0),
    "smollm3": Architecture(["Split", "ByteLevel"], "llama-bpe", QuantizationType.Q4_0),
}


def prepare_gguf(source: str, gguf_path: Path) -> None:
    """Create `gguf_path` atomically, unless another process already has."""
    gguf_path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(gguf_path.with_suffix(".lock")):
        if gguf_path.exists():
            return
        model_dir = Path(source).expanduser()
        if not model_dir.is_dir():
            model_dir = Path(snapshot_download(source, allow_patterns=MODEL_FILE_PATTERNS))
        partial_path = gguf_path.with_suffix(".partial")
        convert_to_gguf(model_dir, partial_path)
        partial_path.replace(gguf_path)


def convert_to_gguf(model_dir: Path, gguf_path: Path) -> None:
    config = json.loads((model_dir / "config.json").read_bytes())
    tokenizer = json.loads((model_dir / "tokenizer.json").read_bytes())
    pre_tokenizers = (tokenizer["pre_tokenizer"] or {}).get("pretokenizers", ())
    pre_tokenizer_types = [step["type"] for step in pre_tokenizers]
    architecture = ARCHITECTURES.get(config["model_type"])
    if architecture is None or pre_tokenizer_types != architecture.pre_tokenizer_types:
        raise ValueError("only SmolLM models can be converted; provide other models as GGUF files")
    writer = gguf.GGUFWriter(gguf_path, config["model_type"])
    _add_hyperparameters(writer, config)
    writer.add_tokenizer_pre(architecture.pre_tokenizer_name)
    _add_vocabulary(writer, tokenizer, model_dir)
    _add_weights(writer, config, model_dir, architecture.quantization)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_hyperparameters(writer: Any, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    # Transformers 5, which saves fine-tuned models, moved this setting.
    writer.add_rope_freq_base(config.get("rope_parameters", config)["rope_theta"])


def _add_vocabulary(writer: Any, tokenizer: dict[str, Any], model_dir: Path) -> None:
    added_tokens = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    token_ids = tokenizer["model"]["vocab"] | added_tokens
    tokens = sorted(token_ids, key=token_ids.get)
    # llama.cpp omits control tokens from its output, which would drop a tag such as `<code>`.
    token_types = {
        token["content"]: gguf.TokenType.CONTROL
        if token["special"]
        else gguf.TokenType.USER_DEFINED
        for token in tokenizer["added_tokens"]
    }
    writer.add_tokenizer_model("gpt2")
    writer.add_add_bos_token(False)
    writer.add_token_list(tokens)
    writer.add_token_types([token_types.get(token, gguf.TokenType.NORMAL) for token in tokens])
    gguf.SpecialVocab(model_dir, load_merges=True).add_to_gguf(writer, quiet=True)


def _add_weights(writer: Any, config: dict[str, Any], model_dir: Path, matrix_type: Any) -> None:
    name_map = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_counts = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    files = sorted(model_dir.glob("model*.safetensors"))
    tensors = [pair for file in files for pair in SafetensorsLocal(file).tensors.items()]
    if not tensors:
        raise ValueError("model.safetensors is missing")
    for name, tensor in track(tensors, "Converting the model", console=Console(stderr=True)):
        raw_bytes = np.asarray(tensor.mmap_bytes()).reshape(*tensor.shape[:-1], -1)
        values = gguf.dequantize(raw_bytes, QuantizationType[tensor.dtype])
        if head_count := head_counts.get(name.split(".")[-2]):
            # llama.cpp applies RoPE to adjacent pairs, whereas Transformers rotates the two halves.
            values = values.reshape(head_count, 2, -1, values.shape[1]).swapaxes(1, 2)
            values = values.reshape(tensor.shape)
        quantization = matrix_type if values.ndim == 2 else QuantizationType.F32
        if "embed" in name:  # It is also the output layer, where rounding costs the most accuracy.
            quantization = QuantizationType.Q8_0
        gguf_name = name_map.get_name(name, try_suffixes=(".weight",))
        writer.add_tensor(gguf_name, gguf.quantize(values, quantization), raw_dtype=quantization)


if __name__ == "__main__":
    try:
        prepare_gguf(sys.argv[1], Path(sys.argv[2]))
    except Exception as error:
        reason = " ".join(str(error).split())[:300]
        print(
            f"The model {sys.argv[1]} could not be prepared ({reason}). "
            "Check TOOLSOLVE_EMBEDDED_MODEL and the network, or set TOOLSOLVE_MODEL_URL."
        )
        sys.exit(1)
