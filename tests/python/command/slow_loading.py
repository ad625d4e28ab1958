"""What dtypebuf-convert writes loads in transformers with the right weights: real models, and small random ones."""

import functools
import math
from pathlib import Path

import pytest
import torch
import transformers
from compressed_tensors.compressors import BaseCompressor
from compressed_tensors.quantization import preset_name_to_scheme
from huggingface_hub import snapshot_download
from models import QUANTIZED, config_of, convert, refusal, run, save_model
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, AutoModelForMaskedLM, AutoTokenizer

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = (
    "The river rises in the hills to the north of the town and flows south for about forty miles before it reaches the "
    "sea. For most of its history the town depended on it for trade, and the old warehouses can still be seen along "
    "the east bank. When the railway arrived in the nineteenth century, the number of boats fell quickly, and many of "
    "the families who had worked on the water moved to the cities to find other jobs. Today the river is used mainly "
    "for fishing and sailing, and a path runs beside it from the market square to the coast. In winter, heavy rain "
    "sometimes causes floods in the lower streets, although a new wall has made these much less common than before."
)
# The most that perplexity may grow.
LIMITS = (
    dict.fromkeys(["f32", "f16"], 1.02) | dict.fromkeys(QUANTIZED, 1.15) | {"nvfp4": 1.3, "int4": 1.5, "mxfp4": 1.7}
)
torch.set_grad_enabled(False)


@functools.cache
def download(name):
    return Path(snapshot_download(name, allow_patterns=["*.json", "*.txt", "model.safetensors"], ignore_patterns="*/*"))


def tokens(folder):
    ids = AutoTokenizer.from_pretrained(folder)(TEXT, return_tensors="pt").input_ids[:, :128]
    assert ids.shape == (1, 128)
    return ids


def perplexity(model, ids):
    return math.exp(model(ids, labels=ids).loss)


@functools.cache
def original_perplexity(name):
    return perplexity(AutoModelForCausalLM.from_pretrained(download(name)), tokens(download(name)))


def load_checked(loader, folder, **inputs):
    """Loads a quantised model, and holds its weights to those of the command's own dequantisation."""
    plain = folder.with_name(folder.name + "-plain")
    config = config_of(folder)
    assert convert(folder, plain, config.get("dtype") or config["torch_dtype"])["warnings"] == []
    assert "quantization_config" not in config_of(plain)
    torch.manual_seed(0)
    expected, expected_info = loader.from_pretrained(plain, output_loading_info=True)
    model, info = loader.from_pretrained(folder, output_loading_info=True)
    assert set(info["missing_keys"]) == set(expected_info["missing_keys"])
    # The first call dequantises.
    model(**inputs)
    weights = model.state_dict()
    for name, tensor in expected.state_dict().items():
        if name not in info["missing_keys"]:
            torch.testing.assert_close(weights[name].float(), tensor.float(), rtol=2**-6, atol=1e-7, msg=name)
    return model


@pytest.mark.parametrize("format", LIMITS)
def test_smollm(tmp_path, format):
    assert convert(download(SMOLLM), tmp_path / "out", format)["warnings"] == []
    ids = tokens(tmp_path / "out")
    model = load_checked(AutoModelForCausalLM, tmp_path / "out", input_ids=ids[:, :1])
    ratio = perplexity(model, ids) / original_perplexity(SMOLLM)
    print(f"\nSmolLM2 in {format}: {ratio:.3f} times the perplexity")
    assert 0.95 < ratio < LIMITS[format]
    if format not in QUANTIZED:
        assert model.dtype == {"f16": torch.float16, "f32": torch.float32}[format]
        results = load_file(tmp_path / "out/model.safetensors")
        for name, tensor in load_file(download(SMOLLM) / "model.safetensors").items():
            assert results[name].equal(tensor.to(model.dtype))


def test_a_plain_8_bit_cast_loads(tmp_path):
    convert(download(SMOLLM), tmp_path / "out", "e4m3")
    weights = AutoModelForCausalLM.from_pretrained(tmp_path / "out").state_dict()
    for name, tensor in load_file(download(SMOLLM) / "model.safetensors").items():
        assert weights[name].equal(tensor.to(torch.float8_e4m3fn).bfloat16())


def test_shards(tmp_path):
    AutoModelForCausalLM.from_pretrained(download(SMOLLM)).save_pretrained(tmp_path / "in", max_shard_size="60MB")
    convert(tmp_path / "in", tmp_path / "out", "int8")
    assert len(list((tmp_path / "out").glob("*.safetensors"))) > 3
    ids = tokens(download(SMOLLM))
    model = load_checked(AutoModelForCausalLM, tmp_path / "out", input_ids=ids[:, :1])
    assert perplexity(model, ids) < LIMITS["int8"] * original_perplexity(SMOLLM)


@pytest.mark.parametrize("format", QUANTIZED)
def test_bert_without_a_head(tmp_path, format):
    source = download("sentence-transformers/all-MiniLM-L6-v2")
    assert convert(source, tmp_path / "out", format, "--keep", "*.3.output.dense.*")["warnings"] == []
    ids = tokens(tmp_path / "out")
    models = load_checked(AutoModel, tmp_path / "out", input_ids=ids[:, :2]), AutoModel.from_pretrained(source)
    assert torch.cosine_similarity(*(model(ids).last_hidden_state.mean(1).float() for model in models)) > 0.9


@pytest.mark.parametrize("loader", [AutoModelForMaskedLM, AutoModel])
def test_bert_with_a_tied_head(tmp_path, loader):
    convert(download("google-bert/bert-base-uncased"), tmp_path / "out", "int4", "--keep", "*.3.output.dense.*")
    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "out")
    inputs = tokenizer("The capital of France is [MASK].", return_tensors="pt")
    model = load_checked(loader, tmp_path / "out", **inputs)
    assert loader is AutoModel or tokenizer.decode(model(**inputs).logits[0, -3].argmax()) == "paris"


def test_gpt2(tmp_path):
    name = "openai-community/gpt2"
    (tmp_path / "in").symlink_to(download(name))
    assert all("Conv1D" in refusal(tmp_path / "in", format) for format in QUANTIZED)
    assert convert(tmp_path / "in", tmp_path / "out", "f16")["warnings"] == []
    model = AutoModelForCausalLM.from_pretrained(tmp_path / "out")
    assert perplexity(model, tokens(tmp_path / "out")) == pytest.approx(original_perplexity(name), rel=0.02)


SMALL = {"hidden_size": 160, "intermediate_size": 288, "num_hidden_layers": 2, "num_attention_heads": 4}
TEXT_MODEL = SMALL | {"vocab_size": 64, "num_key_value_heads": 4, "pad_token_id": 0}
EXPERTS = TEXT_MODEL | {"num_experts_per_tok": 2, "moe_intermediate_size": 160}
LATENT = {"n_routed_experts": 4, "n_group": 1, "topk_group": 1, "first_k_dense_replace": 1, "q_lora_rank": 32}
MULTIMODAL = {"text_config": TEXT_MODEL, "vision_config": SMALL | {"image_size": 32, "patch_size": 16}}
SMALL_MODELS = {
    "mixtral": EXPERTS | {"num_local_experts": 4},
    "qwen2_moe": EXPERTS | {"num_experts": 4, "shared_expert_intermediate_size": 160},
    "deepseek_v3": EXPERTS | LATENT,
    "gemma3": MULTIMODAL | {"mm_tokens_per_image": 4},
    "t5": {"vocab_size": 64, "d_model": 160, "d_ff": 288, "num_layers": 2},
    "mamba": SMALL | {"vocab_size": 64},
    "falcon": SMALL | {"vocab_size": 64},
    **dict.fromkeys(["phi3", "gpt_neox", "starcoder2"], TEXT_MODEL),
}


KEEPS = [("gemma3", "*model.layers.1.self_attn.*"), ("gemma3", "vision_tower.*"), ("qwen2_moe", "*.experts.*")]


@pytest.mark.parametrize("format", QUANTIZED)
@pytest.mark.parametrize(("architecture", "keep"), [*dict.fromkeys(SMALL_MODELS).items(), *KEEPS])
def test_small_models_load_right_or_are_refused(tmp_path, architecture, format, keep):
    has_experts = "num_experts_per_tok" in SMALL_MODELS[architecture]
    config = AutoConfig.for_model(architecture, **SMALL_MODELS[architecture])
    loader = transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
    loader.from_config(config).half().save_pretrained(tmp_path / "in")
    done = run(tmp_path / "in", tmp_path / "out", format, *(["--keep", keep] if keep else []))
    if done.returncode != 0:
        assert has_experts and "expert" in done.stderr
        return
    if config.is_encoder_decoder:
        loader.from_pretrained(tmp_path / "out").generate(
            torch.tensor([[3]]), max_new_tokens=1, decoder_start_token_id=0
        )
    inputs = ["input_ids", "decoder_input_ids"][: 1 + config.is_encoder_decoder]
    load_checked(loader, tmp_path / "out", **dict.fromkeys(inputs, torch.tensor([[3, 4]])))


@pytest.mark.parametrize(
    ("preset", "format", "scale_shape"),
    [
        ("W4A16_ASYM", "pack-quantized", (130, 2)),
        ("W8A16", "pack-quantized", (130, 2)),
        ("W8A8", "int-quantized", (130, 1)),
        ("FP8", "float-quantized", (1,)),
        ("FP8_BLOCK", "float-quantized", (2, 2)),
    ],
)
def test_what_compressed_tensors_writes(tmp_path, preset, format, scale_shape):
    scheme, compressor = preset_name_to_scheme(preset, ["Linear"]), BaseCompressor.get_value_from_registry(format)
    layer = {"weight": torch.randn(130, 256), "weight_scale": torch.rand(scale_shape) + 0.1}
    if not scheme.weights.symmetric:
        layer["weight_zero_point"] = torch.randint(-8, 8, scale_shape, dtype=torch.int8)
    layer = compressor.compress(layer, scheme)
    groups = {"group_0": scheme.model_dump(mode="json")}
    quantization = {"quant_method": "compressed-tensors", "format": format, "config_groups": groups}
    save_file(layer, save_model(tmp_path / "in", {}, {"quantization_config": quantization}) / "model.safetensors")
    convert(tmp_path / "in", tmp_path / "out", "f32")
    assert load_file(tmp_path / "out/model.safetensors")["weight"].equal(compressor.decompress(layer, scheme)["weight"])
