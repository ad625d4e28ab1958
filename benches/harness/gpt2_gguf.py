"""GPT-2 as a GGUF file of f16. It is the smallest well-known model whose rows are whole blocks of the K types."""

import json
import re
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from native import TARGET
from safetensors.numpy import load_file


def download(name: str) -> Path:
    return Path(hf_hub_download("openai-community/gpt2", name))


def add_metadata(writer: gguf.GGUFWriter, config: dict[str, int]) -> None:
    writer.add_block_count(config["n_layer"])
    writer.add_context_length(config["n_ctx"])
    writer.add_embedding_length(config["n_embd"])
    writer.add_feed_forward_length(4 * config["n_embd"])
    writer.add_head_count(config["n_head"])
    writer.add_layer_norm_eps(config["layer_norm_epsilon"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    numbers = json.loads(download("vocab.json").read_text())
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(sorted(numbers, key=numbers.get))
    writer.add_token_merges(download("merges.txt").read_text().splitlines()[1:])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def f16_model() -> Path:
    path = TARGET / "gpt2-f16.gguf"
    if path.exists():
        return path
    config, writer = json.loads(download("config.json").read_text()), gguf.GGUFWriter(None, "gpt2")
    add_metadata(writer, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GPT2, config["n_layer"])
    for name, values in load_file(download("model.safetensors")).items():
        # The attention's "bias" is its mask.
        if name.endswith(".attn.bias"):
            continue
        is_layer = re.search(r"\.c_\w+\.weight", name)
        matrix = np.ascontiguousarray(values.T if is_layer else values)
        theirs = names.get_name(f"transformer.{name}", (".weight", ".bias"))
        assert theirs, name
        writer.add_tensor(theirs, matrix.astype(np.float16) if is_layer or name == "wte.weight" else matrix)
    writer.write_header_to_file(path.with_suffix(".partial"))
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path.with_suffix(".partial").rename(path)
