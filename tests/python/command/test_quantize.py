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
    by_block,
    config_of,
    convert,
    llama,
    load,
    quantize,
    random_weights,
    refusal,
    save,
    save_model,
    with_header,
)

MX = {"type": "float", "strategy": "group", "group_size": 32, "scale_dtype": "torch.uint8"}
NV = {"type": "float", "strategy": "tensor_group", "group_size": 16, "scale_dtype": "torch.float8_e4m3fn"}
GROUPS = {
    "fp8": ("float-quantized", {"num_bits": 8, "type": "float", "strategy": "channel"}),
    "fp8-block": (
        "float-quantized",
        {"num_bits": 8, "type": "float", "strategy": "block", "block_structure": [128] * 2},
    ),
    "int8": ("pack-quantized", {"num_bits": 8, "type": "int", "strategy": "channel"}),
    "int4": ("pack-quantized", {"num_bits": 4, "type": "int", "strategy": "group", "group_size": 32}),
    "mxfp8": ("mxfp8-quantized", {"num_bits": 8, **MX}),
    "mxfp4": ("mxfp4-pack-quantized", {"num_bits": 4, **MX}),
    "nvfp4": ("nvfp4-pack-quantized", {"num_bits": 4, **NV}),
}
DYNAMIC = {"num_bits": 8, "type": "float", "symmetric": True, "dynamic": True}
ACTIVATIONS = {"fp8": DYNAMIC | {"strategy": "token"}, "fp8-block": DYNAMIC | {"strategy": "group", "group_size": 128}}
UP = "model.layers.0.mlp.up_proj.weight"


def check_model(output, tensors, format, scale_type=BF16):
    """Each code is the nearest for its scale, which beats the block's maximum. Gives the values that they stand for."""
    stored, values = dict(tensors), {name: np.float32(tensor) for name, tensor in tensors.items()}
    fused = lambda name: re.sub("gate_", "up_", re.sub(r"\b[kv]_", "q_", name))  # noqa: E731
    written, errors = load(output), []
    for name in filter(lambda name: name.endswith("_proj.weight"), tensors):
        largest = max(abs(np.float32(tensors[other])).max() for other in tensors if fused(other) == fused(name))
        source, scales = stored.pop(name), written[f"{name}_scale"]
        layer, values[name] = quantize(source, format, scale_type, largest, scales)
        stored |= {name + suffix: tensor for suffix, tensor in layer.items()}
        both = values[name], quantize(source, format, scale_type, largest)[1]
        searched, plain = (by_block(np.add, (np.float64(each) - np.float64(source)) ** 2, format)[1] for each in both)
        assert (searched <= 1.0001 * plain).all() and (np.float32(scales) > 0).all(), name
        errors.append([searched.sum(), plain.sum()])
    assert_same(written, stored)
    assert np.less(*np.sum(errors, 0))
    return values


def is_ignored(folder, module):
    """As compressed-tensors matches a module."""
    ignore = config_of(folder)["quantization_config"]["ignore"]
    return any(re.match(entry[3:], module) if entry.startswith("re:") else entry == module for entry in ignore)


@pytest.mark.parametrize("dtype", [BF16, np.float32])
@pytest.mark.parametrize("format", QUANTIZED)
def test_there_and_back(tmp_path, format, dtype):
    tensors = llama(dtype, 512, 256) if format == "fp8-block" else llama(dtype, inner=1056)
    config = CONFIG | {"torch_dtype": np.dtype(dtype).name}
    report = convert(save_model(tmp_path / "in", tensors, config, shards=3), tmp_path / "out", format)
    values = check_model(tmp_path / "out", tensors, format, dtype)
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
    group |= {"input_activations": ACTIVATIONS[format]} if format in ACTIVATIONS else {}
    assert quantization == outer | {"dequantize": True, "config_groups": {"group_0": group}}

    assert convert(tmp_path / "out", tmp_path / "back", "f32")["warnings"] == []
    assert_same(load(tmp_path / "back"), values)
    assert config_of(tmp_path / "back") == config | {"torch_dtype": "float32"}


@pytest.mark.parametrize("format", QUANTIZED)
def test_a_lone_file_carries_its_config(tmp_path, format):
    tensors = llama()
    convert(save(tmp_path / "in", tensors), tmp_path / "out", format)
    convert(tmp_path / "out", tmp_path / "back", "bf16")
    values = check_model(tmp_path / "out", tensors, format)
    assert_same(load(tmp_path / "back"), {name: tensor.astype(BF16) for name, tensor in values.items()})
    assert b"quantization_config" not in (tmp_path / "back").read_bytes()


@pytest.mark.parametrize(("first", "second"), [("fp8-block", "nvfp4"), ("int4", "fp8-block")])
def test_from_one_format_to_another(tmp_path, first, second):
    tensors = llama(inner=1056)
    convert(save(tmp_path / "in", tensors), tmp_path / "first", first)
    convert(tmp_path / "first", tmp_path / "second", second)
    values = check_model(tmp_path / "first", tensors, first)
    check_model(tmp_path / "second", tensors | {name: values[name] for name in values if "proj.w" in name}, second)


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
def test_zeros_stay_zeros_and_nans_fail(tmp_path, format):
    tensors = llama()
    tensors["model.layers.1.mlp.down_proj.weight"][:] = 0
    tensors[UP][0, :2] = np.nan, np.inf
    source = save(tmp_path / "in", tensors)
    assert f'"{UP}" has 2 values of NaN or infinity' in refusal(source, format)
    assert convert(source, tmp_path / "out", format, "--keep", UP)["warnings"] == []
    convert(tmp_path / "out", tmp_path / "back", "f32")
    assert not load(tmp_path / "back")["model.layers.1.mlp.down_proj.weight"].any()


@pytest.mark.parametrize(
    ("row", "dtype", "cause"),
    [
        ([1] + [0.07] * 31, np.float32, "% of its norm"),
        ([70_000] * 32, np.float16, "overflow the model's"),
    ],
)
def test_a_layer_that_would_be_spoilt_fails(tmp_path, row, dtype, cause):
    source = save(tmp_path / "in", {UP: np.float32([row]), "norm": np.ones(100, dtype)})
    assert all(words in refusal(source, "int4") for words in [UP, cause, "--keep"])


def test_4_bit_floats_in_rows_of_odd_length(tmp_path):
    # More than one strip, of which the first would end inside a byte.
    rows, columns = 50_000, 7
    header = {UP: {"dtype": "F4", "shape": [rows, columns], "data_offsets": [0, rows * columns // 2]}}
    header["norm"] = {"dtype": "F32", "shape": [1], "data_offsets": [rows * columns // 2, rows * columns // 2 + 4]}
    (tmp_path / "in").write_bytes(with_header(header, b"\x77" * (rows * columns // 2 + 4)))
    for format in "fp8", "fp8-block":
        convert(tmp_path / "in", tmp_path / format, format)
        convert(tmp_path / format, tmp_path / "back", "bf16", "--force")
        assert (load(tmp_path / "back")[UP] == 6).all()


def model_of(folder, config, shapes, dtype=BF16):
    """`shapes` has the modules of one block."""
    tensors = random_weights({f"model.layers.0.{module}.weight": shape for module, shape in shapes.items()}, dtype)
    return save_model(folder, tensors, {"model_type": config} if isinstance(config, str) else config)


def quantized_in(folder):
    scales = [name for name in load(folder) if name.endswith(".weight_scale")]
    return {name.removeprefix("model.layers.0.").removesuffix(".weight_scale") for name in scales}


def squares(*modules):
    return dict.fromkeys(modules, (128, 128))


ATTENTION = squares("q_proj", "k_proj", "v_proj", "o_proj")
EXPERTS = squares("mlp.experts.0.up_proj", "mlp.experts.0.down_proj", "mlp.experts.1.up_proj", "o_proj")


@pytest.mark.parametrize(
    ("architecture", "shapes", "arguments", "expected"),
    [
        ("llama", ATTENTION, ["int8", "--keep", "*v_proj*"], ["o_proj"]),
        ("llama", ATTENTION | {"k_proj": (64, 128)}, ["fp8-block"], ["o_proj"]),
        ("llama", ATTENTION | {"v_proj": (64, 128)}, ["fp8-block"], ATTENTION),
        ("llama", ATTENTION | {"o_proj": (128, 192)}, ["fp8-block"], ["q_proj", "k_proj", "v_proj"]),
        ("llama", squares("o_proj") | {"up_proj": (128, 6)}, ["int8"], ["o_proj"]),
        ("llama", squares("o_proj", "fc2", "fc2.adapter"), ["int8"], ["o_proj"]),
        ("phi3", {"qkv_proj": (256, 128), "gate_up_proj": (256, 128)}, ["fp8-block"], ["gate_up_proj"]),
        ("phi3", {"qkv_proj": (384, 128), "gate_up_proj": (384, 128)}, ["fp8-block"], ["qkv_proj"]),
        ("mamba2", squares("mixer.in_proj", "mixer.out_proj"), ["fp8-block"], ["mixer.out_proj"]),
        ("jamba", squares("mamba.in_proj", "o_proj"), ["int8"], ["o_proj"]),
        ("qwen3_moe", EXPERTS, ["fp8", "--keep", "*experts.1*"], ["o_proj"]),
    ],
)
def test_layers_that_an_engine_could_not_take_are_kept(tmp_path, architecture, shapes, arguments, expected):
    assert convert(model_of(tmp_path / "in", architecture, shapes), tmp_path / "out", *arguments)["warnings"] == []
    assert quantized_in(tmp_path / "out") == set(expected)
    assert all(is_ignored(tmp_path / "out", f"model.layers.0.{name}") == (name not in expected) for name in shapes)


def test_fused_layers_share_a_global_scale(tmp_path):
    layers = random_weights({f"model.layers.0.linear_attn.in_proj_{part}.weight": (32, 32) for part in ("qkv", "z")})
    largest = max(abs(np.float32(tensor)).max() for tensor in layers.values())
    convert(save_model(tmp_path / "in", layers, {"model_type": "qwen3_5"}), tmp_path / "out", "nvfp4")
    assert all(load(tmp_path / "out")[f"{name}_global_scale"] == np.float32(2688) / largest for name in layers)


def test_stacked_experts(tmp_path):
    tensors = random_weights({"model.layers.0.mlp.experts.down_proj": (9, 32, 32), UP: (32, 32)})
    source = save_model(tmp_path / "in", tensors, {"model_type": "qwen3_moe"})
    assert "little would be gained: 90% of the model" in refusal(source, "int4")
    convert(source, tmp_path / "out", "int4", "--keep", "*.experts.*")
    assert all(is_ignored(tmp_path / "out", f"model.layers.0.mlp.experts{rest}") for rest in ("", ".0.gate_proj"))


def test_kept_experts_need_the_type_of_the_model(tmp_path):
    source = model_of(tmp_path / "in", "qwen3_moe", EXPERTS, np.float16)
    assert "cast it to bfloat16 first" in refusal(source, "mxfp8", "--keep", "*.experts.*")


def test_a_t5_in_f16_is_loaded_in_f32(tmp_path):
    convert(model_of(tmp_path / "in", "t5", squares("wi", "wo"), np.float16), tmp_path / "out", "int8")
    assert config_of(tmp_path / "out")["dtype"] == "float32" and quantized_in(tmp_path / "out") == {"wi", "wo"}


def remote(model_type, name):
    return {"model_type": model_type, "auto_map": {"AutoModelForCausalLM": name}}


@pytest.mark.parametrize(
    ("config", "shapes", "arguments", "cause"),
    [
        ("unheard_of", ATTENTION, ["fp8"], '"unheard_of" is not among those that are verified'),
        ({"model_type": "llava", "text_config": {"model_type": "unheard_of"}}, ATTENTION, ["fp8"], '"unheard_of"'),
        ("llama4_text", ATTENTION, ["fp8"], "transformers does not load it"),
        ({"_class_name": "FluxTransformer2DModel"}, ATTENTION, ["fp8"], "no model_type"),
        (remote("llama", "modeling_mine.LlamaForCausalLM"), ATTENTION, ["fp8"], "remote code"),
        ("gpt2", squares("attn.c_attn", "mlp.c_fc"), ["int8"], "vLLM takes scales for none"),
        ("mamba", squares("mixer.in_proj", "mixer.out_proj"), ["fp8"], "vLLM takes scales for none"),
        ("bloom", squares("query_key_value", "dense"), ["int4"], 'vLLM loads a "bloom" model, but not in int4'),
        ("llama", EXPERTS, ["fp8"], "not verified with quantised experts"),
        ("qwen3_moe", EXPERTS, ["nvfp4"], "quantised experts in fp8, int8, int4, mxfp4, but not in nvfp4"),
        ("qwen3_moe", EXPERTS, ["int4", "--keep", "*experts.1*"], "experts that are kept"),
    ],
)
def test_what_is_not_known_to_load_is_refused(tmp_path, config, shapes, arguments, cause):
    source = model_of(tmp_path / "in", config, shapes)
    assert all(words in refusal(source, *arguments) for words in [cause, "--unverified"])
    assert convert(source, tmp_path / "out", *arguments, "--unverified")["warnings"] == []
    assert quantized_in(tmp_path / "out") and convert(source, tmp_path / "cast", "f16")["warnings"] == []


@pytest.mark.parametrize(
    "config",
    [
        {"model_type": "qwen2", "auto_map": {"AutoTokenizer": ["tokenization.Tokenizer", None]}},
        {
            "model_type": "llava",
            "text_config": {"model_type": "qwen2"},
            "vision_config": {"model_type": "siglip_vision_model"},
        },
        *["llama", "qwen2", "qwen3", "mistral", "gemma2", "gemma3", "phi", "bert", "t5", "whisper", "vit", "clip"],
    ],
)
def test_the_usual_models_need_no_option(tmp_path, config):
    assert convert(model_of(tmp_path / "in", config, ATTENTION), tmp_path / "out", "int4")["warnings"] == []


def test_a_file_that_has_a_config_is_not_quantised_alone(tmp_path):
    source = model_of(tmp_path / "in", "llama", ATTENTION)
    assert "give the folder" in refusal(source / "model.safetensors", "fp8", target=tmp_path / "out")
    lone = (source / "model.safetensors").rename(tmp_path / "lone")
    assert "config.json" in refusal(lone, "fp8", target=source / "model.safetensors")
    lone.rename(source / "consolidated.safetensors")
    (source / "config.json").replace(source / "params.json")
    (source / "params.json").write_text('{"dim": 128}')
    assert 'params.json" has no model_type' in refusal(source, "fp8")


@pytest.mark.parametrize(
    ("shapes", "keep", "cause"),
    [(squares("odd"), [], "no linear layer"), (ATTENTION, ["--keep", "*"], "every linear layer")],
)
def test_nothing_to_quantise(tmp_path, shapes, keep, cause):
    assert cause in refusal(model_of(tmp_path / "in", "llama", shapes), "fp8", *keep)
