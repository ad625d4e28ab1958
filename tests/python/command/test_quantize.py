"""Quantising: the bytes, the choice of layers, and the config."""

import re

import numpy as np
import pytest
from models import (
    BF16,
    CONFIG,
    E4M3,
    QUANTIZED,
    assert_same,
    config_of,
    convert,
    llama,
    load,
    quantize,
    random_weights,
    refusal,
    save,
    save_model,
)

MX = {"type": "float", "strategy": "group", "group_size": 32, "scale_dtype": "torch.uint8"}
NV = {"type": "float", "strategy": "tensor_group", "group_size": 16, "scale_dtype": "torch.float8_e4m3fn"}
GROUPS = {
    "fp8": ("float-quantized", {"num_bits": 8, "type": "float", "strategy": "channel"}),
    "fp8-block": (
        "float-quantized",
        {"num_bits": 8, "type": "float", "strategy": "block", "block_structure": [128] * 2},
    ),
    "int8": ("int-quantized", {"num_bits": 8, "type": "int", "strategy": "channel"}),
    "int4": ("pack-quantized", {"num_bits": 4, "type": "int", "strategy": "group", "group_size": 32}),
    "mxfp8": ("mxfp8-quantized", {"num_bits": 8, **MX}),
    "mxfp4": ("mxfp4-pack-quantized", {"num_bits": 4, **MX}),
    "nvfp4": ("nvfp4-pack-quantized", {"num_bits": 4, **NV}),
}
UP = "model.layers.0.mlp.up_proj.weight"


def expected_model(tensors, format, scale_type=BF16):
    """The stored tensors, and the values that they stand for."""
    stored, values = dict(tensors), {name: np.float32(tensor) for name, tensor in tensors.items()}
    fused = lambda name: re.sub("gate_", "up_", re.sub(r"\b[kv]_", "q_", name))  # noqa: E731
    for name in filter(lambda name: name.endswith("_proj.weight"), tensors):
        largest = max(abs(np.float32(tensors[other])).max() for other in tensors if fused(other) == fused(name))
        layer, values[name] = quantize(stored.pop(name), format, scale_type, largest)
        stored |= {name + suffix: tensor for suffix, tensor in layer.items()}
    return stored, values


def is_ignored(folder, module):
    """As compressed-tensors matches a module."""
    ignore = config_of(folder)["quantization_config"]["ignore"]
    return any(re.match(entry[3:], module) if entry.startswith("re:") else entry == module for entry in ignore)


@pytest.mark.parametrize("dtype", [BF16, np.float32])
@pytest.mark.parametrize("format", QUANTIZED)
def test_there_and_back(tmp_path, format, dtype):
    tensors = llama(dtype, inner=1056)
    config = CONFIG | {"torch_dtype": np.dtype(dtype).name}
    report = convert(save_model(tmp_path / "in", tensors, config, shards=3), tmp_path / "out", format)
    stored, values = expected_model(tensors, format, dtype)
    assert_same(load(tmp_path / "out"), stored)
    assert report["warnings"] == []
    row = next(row for row in report["tensors"] if row["name"] == UP)
    error = np.linalg.norm(values[UP] - np.float32(tensors[UP])) / np.linalg.norm(np.float32(tensors[UP]))
    assert (row["action"], row["relative_error"]) == ("quantized", pytest.approx(error, rel=1e-3))

    written = config_of(tmp_path / "out")
    quantization, (name, weights) = written.pop("quantization_config"), GROUPS[format]
    assert written == config | ({"torch_dtype": "bfloat16"} if format[:2] in ("mx", "nv") else {})
    assert {"lm_head", "model.embed_tokens", "model.norm"} <= set(quantization.pop("ignore"))
    group = {"targets": ["Linear"], "format": name, "weights": weights | {"symmetric": True, "dynamic": False}}
    outer = {"quant_method": "compressed-tensors", "quantization_status": "compressed", "format": name}
    assert quantization == outer | {"config_groups": {"group_0": group}}

    assert convert(tmp_path / "out", tmp_path / "back", "f32")["warnings"] == []
    assert_same(load(tmp_path / "back"), values)
    assert config_of(tmp_path / "back") == config | {"torch_dtype": "float32"}


@pytest.mark.parametrize("format", QUANTIZED)
def test_a_lone_file_carries_its_config(tmp_path, format):
    tensors = llama()
    convert(save(tmp_path / "in", tensors), tmp_path / "out", format)
    convert(tmp_path / "out", tmp_path / "back", "bf16")
    values = expected_model(tensors, format)[1]
    assert_same(load(tmp_path / "back"), {name: tensor.astype(BF16) for name, tensor in values.items()})
    assert b"quantization_config" not in (tmp_path / "back").read_bytes()


@pytest.mark.parametrize(("first", "second"), [("fp8-block", "nvfp4"), ("int4", "fp8-block")])
def test_from_one_format_to_another(tmp_path, first, second):
    tensors = llama(inner=1056)
    convert(save_model(tmp_path / "in", tensors), tmp_path / "first", first)
    convert(tmp_path / "first", tmp_path / "second", second)
    between = tensors | {name: value for name, value in expected_model(tensors, first)[1].items() if "proj.w" in name}
    assert_same(load(tmp_path / "second"), expected_model(between, second)[0])


def test_threads_change_nothing(tmp_path):
    source = save_model(tmp_path / "in", llama())
    reports = [convert(source, tmp_path / count, "nvfp4", "--threads", count) for count in ("1", "1000")]
    assert reports[0] == reports[1]
    assert (tmp_path / "1/model.safetensors").read_bytes() == (tmp_path / "1000/model.safetensors").read_bytes()


def test_other_layers_are_kept_and_listed(tmp_path):
    kept = {
        "model.layers.0.mlp.gate": (8, 64),
        "model.layers.0.mlp.router.dense": (8, 64),
        "model.layers.0.attention.relative_attention_bias": (32, 32),
        "model.layers.0.conv.proj": (32, 32, 3),
        "model.layers.0.odd(name": (32, 32),
        "model.layers.1.mlp.down_proj": (64, 48),
        "model.layers.11.mlp.up_proj": (64, 64),
        "pooler.dense": (64, 64),
    }
    quantized = {f"model.layers.{name}": (64, 64) for name in ("0.mlp.down_proj", "1.mlp.up_proj", "111.mlp.up_proj")}
    tensors = random_weights({f"{module}.weight": shape for module, shape in (kept | quantized).items()})
    convert(save_model(tmp_path / "in", tensors), tmp_path / "out", "int4", "--keep", "*.11.*")
    results = load(tmp_path / "out")
    for module, shape in kept.items():
        assert results[f"{module}.weight"].tobytes() == tensors[f"{module}.weight"].tobytes()
        assert module in config_of(tmp_path / "out")["quantization_config"]["ignore"]
        # Loaded with another head, or with none, a model's modules have another prefix.
        assert len(shape) != 2 or is_ignored(tmp_path / "out", module.replace("model.", "other."))
    for module in quantized:
        assert f"{module}.weight_packed" in results and not is_ignored(tmp_path / "out", module)
    assert all(is_ignored(tmp_path / "out", head) for head in ("lm_head", "cls.predictions.decoder", "score"))


def test_a_kept_tensor_of_a_narrow_type_is_read_again(tmp_path):
    tensors = llama() | {"model.embed_tokens.weight": np.ones((4, 160), E4M3)}
    convert(save_model(tmp_path / "in", tensors), tmp_path / "out", "int8")
    convert(tmp_path / "out", tmp_path / "back", "f32")
    assert (load(tmp_path / "back")["model.embed_tokens.weight"] == 1).all()


@pytest.mark.parametrize("format", QUANTIZED)
def test_zeros_and_nans_stay_in_their_blocks(tmp_path, format):
    tensors = llama()
    tensors["model.layers.1.mlp.down_proj.weight"][:] = 0
    tensors[UP][0, :2] = np.nan, np.inf
    report = convert(save_model(tmp_path / "in", tensors), tmp_path / "out", format)
    assert report["warnings"] == [f'2 values of NaN or infinity made whole blocks NaN, in "{UP}"']
    convert(tmp_path / "out", tmp_path / "back", "f32")
    back = load(tmp_path / "back")
    assert not back["model.layers.1.mlp.down_proj.weight"].any() and np.isnan(back[UP][0, :16]).all()
    rest = np.float32(tensors[UP][128:])
    assert np.linalg.norm(back[UP][128:] - rest) < 0.15 * np.linalg.norm(rest)


@pytest.mark.parametrize(
    ("config", "format", "expected"),
    [
        ({"vision_config": {"model_type": "siglip_vision_model"}}, "int4", True),
        ({"model_type": "falcon"}, "fp8", None),
        ({"is_encoder_decoder": True}, "fp8", True),
    ],
)
def test_some_models_are_dequantised_as_they_load(tmp_path, config, format, expected):
    convert(save_model(tmp_path / "in", llama(), config), tmp_path / "out", format)
    assert config_of(tmp_path / "out")["quantization_config"].get("dequantize") is expected


EXPERTS = ["layers.0.mlp.experts.0.up_proj", "layers.0.mlp.experts.1.up_proj", "layers.0.self_attn.q_proj"]


@pytest.mark.parametrize(
    ("architecture", "modules", "arguments", "cause"),
    [
        ("gpt2", ["h.0.attn.c_attn", "h.0.mlp.c_proj"], ["int8"], "Conv1D"),
        ("nomic_bert", ["layers.0.attn.Wqkv"], ["fp8"], "rearranges"),
        ("vit", ["layer.0.query", "layer.0.key"], ["fp8", "--keep", "*key*"], "renames"),
        ("resnet", ["classifier.1"], ["fp8"], "no linear layer"),
        ("llama", ["layers.0.q_proj"], ["fp8", "--keep", "*"], "every linear layer is kept"),
        ("qwen3_moe", EXPERTS, ["nvfp4"], "mixture of experts"),
        ("qwen3_moe", EXPERTS, ["int4", "--keep", "*experts.1*"], "cannot keep the expert"),
    ],
)
def test_what_would_load_wrong_is_refused(tmp_path, architecture, modules, arguments, cause):
    tensors = random_weights({f"{module}.weight": (64, 64) for module in modules})
    source = save_model(tmp_path / "in", tensors, {"model_type": architecture})
    assert cause in refusal(source, *arguments)
    assert convert(source, tmp_path / "cast", "f16")["warnings"] == []
