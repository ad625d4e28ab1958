"""Reading what others have quantised."""

import json

import numpy as np
import pytest
from models import (
    BF16,
    CONFIG,
    DTYPES,
    E4M3,
    assert_same,
    config_of,
    convert,
    load,
    pack,
    refusal,
    save,
    save_model,
    spread,
)

LAYER = "model.layers.0.mlp.up_proj"
WEIGHT = f"{LAYER}.weight"
DEEPSEEK = {"quant_method": "fp8", "fmt": "e4m3", "activation_scheme": "dynamic", "weight_block_size": [128, 128]}
RANDOM = np.random.default_rng(2)


def compressed(format, *groups, **others):
    config_groups = {f"group_{i}": {"targets": ["Linear"], "weights": weights} for i, weights in enumerate(groups)}
    return {"quant_method": "compressed-tensors", "format": format, "config_groups": config_groups, **others}


def save_layer(folder, parts, quantization, shards=1):
    tensors = {f"{LAYER}.{name}": tensor for name, tensor in parts.items()}
    return save_model(folder, tensors, CONFIG | {"quantization_config": quantization}, shards)


def fp8_layer(shape, block, scale_name="weight_scale", scale_type=np.float32):
    codes = RANDOM.uniform(-448, 448, shape).astype(E4M3)
    scales = RANDOM.uniform(1e-7, 1e-5, [-(-length // step) for length, step in zip(shape, block, strict=True)])
    scales = scales.astype(scale_type)
    return {"weight": codes, scale_name: scales}, np.float32(codes) * spread(scales, block, shape)


@pytest.mark.parametrize("scale_type", ["F32", "BF16", "F8_E8M0"])
@pytest.mark.parametrize(("shape", "block"), [((130, 200), (128, 128)), ((130, 200), (65, 100)), ((700, 513), (3, 7))])
def test_deepseek(tmp_path, shape, block, scale_type):
    parts, values = fp8_layer(shape, block, "weight_scale_inv", DTYPES[scale_type])
    source = save_layer(tmp_path / "in", parts, DEEPSEEK | {"weight_block_size": block}, shards=2)
    convert(source, tmp_path / "out", "bf16")
    assert_same(load(tmp_path / "out"), {WEIGHT: values.astype(BF16)})
    assert config_of(tmp_path / "out") == CONFIG
    assert len(list((tmp_path / "out").glob("*.safetensors"))) == 1


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize(("is_packed", "has_packed_zeros"), [(False, False), (True, False), (True, True)])
@pytest.mark.parametrize(("columns", "group"), [(1056, 32), (1003, -1), (999, 37)])
def test_integers_with_zero_points(tmp_path, bits, is_packed, has_packed_zeros, columns, group):
    half, shape, block = 1 << bits - 1, (601, columns), (1, columns if group < 0 else group)
    codes = RANDOM.integers(-half, half, shape)
    zero_points = RANDOM.integers(-half, half, (shape[0], columns // block[1]))
    parts = {"weight_scale": RANDOM.uniform(0.01, 1, zero_points.shape).astype(np.float16)}
    if is_packed:
        parts |= {"weight_packed": pack(codes + half, bits), "weight_shape": np.int64(shape)}
    else:
        parts["weight"] = np.int8(codes)
    parts["weight_zero_point"] = pack(zero_points.T + half, bits).T if has_packed_zeros else np.int8(zero_points)
    weights = {"num_bits": bits, "symmetric": False, "group_size": group}
    config = compressed("pack-quantized" if is_packed else "int-quantized", weights)
    convert(save_layer(tmp_path / "in", parts, config), tmp_path / "out", "f32")
    values = (np.float32(codes) - spread(zero_points, block, shape)) * spread(parts["weight_scale"], block, shape)
    assert_same(load(tmp_path / "out"), {WEIGHT: values})


BY_TENSOR = {"type": "float", "strategy": "tensor"}
BY_TILE = {"type": "float", "strategy": "block", "block_structure": [128, 128]}


def test_scales_for_activations_are_dropped(tmp_path):
    parts, values = fp8_layer((4, 6), (4, 6))
    parts |= {"weight_scale": parts["weight_scale"][0], "input_scale": np.float32([2]), "k_scale": np.float32(3)}
    config = compressed("mixed-precision", {"num_bits": 4, "group_size": 2}, BY_TENSOR, kv_cache_scheme=BY_TENSOR)
    convert(save_layer(tmp_path / "in", parts, config), tmp_path / "out", "f32")
    assert_same(load(tmp_path / "out"), {WEIGHT: values})


def test_a_learned_scale_is_not_taken_for_that_of_a_cache(tmp_path):
    parts, values = fp8_layer((4, 6), (128, 128), "weight_scale_inv")
    learned = {"layers.0.attn.q_scale": np.ones(64, np.float32)}
    tensors = {WEIGHT.removesuffix("weight") + name: part for name, part in parts.items()} | learned
    tensors["layers.0.attn.k_scale"] = np.float32([2])
    convert(save_model(tmp_path / "in", tensors, CONFIG | {"quantization_config": DEEPSEEK}), tmp_path / "out", "f32")
    assert_same(load(tmp_path / "out"), {WEIGHT: values} | learned)


def test_a_kept_layer_gets_the_type_of_the_model(tmp_path):
    parts, values = fp8_layer((4, 6), (128, 128), "weight_scale_inv")
    convert(save_layer(tmp_path / "in", parts, DEEPSEEK), tmp_path / "out", "f16", "--keep", WEIGHT)
    assert_same(load(tmp_path / "out"), {WEIGHT: values.astype(BF16)})


def test_where_the_config_is_found(tmp_path):
    parts, values = fp8_layer((130, 6), (128, 128), "weight_scale_inv")
    source = save_layer(tmp_path / "in", parts, None)
    assert "no config.json with a quantization_config" in refusal(source)
    (source / "config.json").write_text(json.dumps({"text_config": {"quantization_config": DEEPSEEK}}))
    convert(source, tmp_path / "out", "f32")
    convert(source / "model.safetensors", tmp_path / "file", "f32")
    assert config_of(tmp_path / "out") == {"text_config": {}}
    assert_same(load(tmp_path / "out"), {WEIGHT: values})
    assert_same(load(tmp_path / "file"), {WEIGHT: values})


def test_scales_by_row_need_no_config(tmp_path):
    parts, values = fp8_layer((5, 6), (1, 6))
    convert(save(tmp_path / "in", parts), tmp_path / "out", "f32")
    assert_same(load(tmp_path / "out"), {"weight": values})


@pytest.mark.parametrize(
    ("scale_name", "scale_type", "block", "quantization"),
    [
        ("scale", "F8_E8M0", (128, 128), DEEPSEEK | {"scale_fmt": "ue8m0"}),
        ("scale", "F8_E8M0", (128, 128), None),
        ("qscale_weight", "BF16", (256, 384), None),
        ("weight_scale_inv", "F32", (128, 128), {"quant_method": "fp8"}),
        ("weight_scale", "F32", (1, 384), {"quant_method": "fbgemm_fp8", "activation_scale_ub": 1200.0}),
    ],
)
def test_other_kinds_of_fp8(tmp_path, scale_name, scale_type, block, quantization):
    parts, values = fp8_layer((256, 384), block, scale_name, DTYPES[scale_type])
    convert(save_layer(tmp_path / "in", parts, quantization), tmp_path / "out", "f32")
    assert_same(load(tmp_path / "out"), {WEIGHT: values})


def test_mistrals_layout(tmp_path):
    parts, values = fp8_layer((4, 6), (4, 6), "qscale_weight")
    parts |= {"qscale_weight": parts["qscale_weight"].reshape(()), "qscale_act": np.float32(2)}
    (source := tmp_path / "in").mkdir()
    save(source / "consolidated.safetensors", {f"layers.0.wq.{name}": tensor for name, tensor in parts.items()})
    (source / "params.json").write_text('{"dim": 6, "quantization": {"qformat_weight": "fp8_e4m3"}}')
    convert(source, tmp_path / "out", "f32")
    assert_same(load(tmp_path / "out"), {"layers.0.wq.weight": values})
    assert json.loads((tmp_path / "out/params.json").read_text()) == {"dim": 6}


@pytest.mark.parametrize("shape", [(128, 128), (700, 200)])
def test_a_stack_of_experts(tmp_path, shape):
    experts, name = [fp8_layer(shape, (128, 128)) for _ in range(2)], "model.layers.0.mlp.experts.down_proj"
    codes, scales = (np.stack([parts[key] for parts, _ in experts]) for key in ("weight", "weight_scale"))
    source = save_model(tmp_path / "in", {name: codes, f"{name}_scale_inv": scales}, {"quantization_config": DEEPSEEK})
    convert(source, tmp_path / "out", "f32")
    assert_same(load(tmp_path / "out"), {name: np.stack([values for _, values in experts])})


@pytest.mark.parametrize(("format", "status"), [("dense", "compressed"), ("int-quantized", "frozen")])
def test_weights_that_are_not_compressed_yet(tmp_path, format, status):
    weights = np.float32([[0.3, 7]])
    parts = {"weight": weights, "weight_scale": weights[:, :1], "weight_zero_point": np.int8([[1]])}
    config = compressed(format, {"strategy": "channel"}, quantization_status=status)
    convert(save_layer(tmp_path / "in", parts | {"input_scale": np.float32([2])}, config), tmp_path / "out", "f32")
    assert_same(load(tmp_path / "out"), {WEIGHT: weights})
    assert "quantization_config" not in config_of(tmp_path / "out")


def test_the_router_of_an_fp8_model_stays_wide(tmp_path):
    parts, values = fp8_layer((4, 6), (128, 128), "weight_scale_inv")
    bias = {"model.layers.0.mlp.gate.e_score_correction_bias": np.linspace(6.817, 7.063, 256, dtype=np.float32)}
    tensors = {f"{LAYER}.{name}": tensor for name, tensor in parts.items()} | bias
    convert(save_model(tmp_path / "in", tensors, CONFIG | {"quantization_config": DEEPSEEK}), tmp_path / "out", "bf16")
    assert_same(load(tmp_path / "out"), {WEIGHT: values.astype(BF16)} | bias)


def test_scales_that_make_finite_codes_infinite(tmp_path):
    source = save(tmp_path / "in", {"weight": np.full((1, 2), 448, E4M3), "weight_scale": np.float32([1e38])})
    assert 'tensor "weight" has scales that make 2 values infinite' in refusal(source, "f32")
    assert len(convert(source, tmp_path / "out", "f32", "--cast-all")["warnings"]) == 1


def test_a_shard_whose_scales_are_in_the_next(tmp_path):
    parts, _ = fp8_layer((4, 6), (128, 128), "weight_scale_inv")
    source = save_layer(tmp_path / "in", parts, DEEPSEEK, shards=2)
    assert f'the scales of tensor "{WEIGHT}" are missing' in refusal(source / "model-00001-of-00002.safetensors")
    # With no config, the other layers show that it needs them.
    assert "are missing" in refusal(save(tmp_path / "lone", fp8_layer((4, 6), (1, 6))[0] | {WEIGHT: parts["weight"]}))


@pytest.mark.parametrize("metadata", [{"_quantization_metadata": "{}"}, {"rotated": json.dumps([LAYER])}])
def test_metadata_about_a_quantised_layer(tmp_path, metadata):
    tensors = {f"{LAYER}.{name}": tensor for name, tensor in fp8_layer((4, 6), (1, 6))[0].items()}
    assert f'the metadata "{min(metadata)}"' in refusal(save(tmp_path / "in", tensors, metadata))
    # It is untrue of a layer that the command quantises.
    convert(save(tmp_path / "plain", {WEIGHT: np.ones((4, 6), BF16)}, metadata), tmp_path / "out", "fp8")
    convert(tmp_path / "out", tmp_path / "back", "f32")


CODES, SCALES, BYTES = np.ones((130, 32), E4M3), np.ones((2, 1), np.float32), np.ones((130, 16), np.uint8)
TILED = {"weight": CODES, "weight_scale": SCALES}
BY_ROW = {"weight": BYTES.view(np.int8), "weight_scale": np.ones((130, 1), np.float32)}
COMFY = np.frombuffer(b'{"format": "int8_tensorwise", "convrot": true}', np.uint8)
NVFP4 = compressed(
    "nvfp4-pack-quantized", {"type": "float", "num_bits": 4, "strategy": "tensor_group", "group_size": 16}
)


@pytest.mark.parametrize(
    ("parts", "quantization", "cause"),
    [
        ({"qweight": BYTES}, {"quant_method": "gptq"}, '"gptq"'),
        ({"qweight": BYTES}, None, "GPTQ"),
        ({"weight": BYTES, "weight_scale": CODES, "weight_scale_2": SCALES}, None, "ModelOpt"),
        ({"down_proj_blocks": BYTES, "down_proj_scales": BYTES}, None, "gpt-oss"),
        ({"weight": BYTES, "weight.absmax": SCALES}, None, "bitsandbytes"),
        ({"weight": BYTES.view(np.uint32), "scales": SCALES, "biases": SCALES}, None, "MLX"),
        ({"weight": CODES, "scale_weight": SCALES}, None, "ComfyUI"),
        ({"weight": CODES, "scale": SCALES}, None, "seems to scale"),
        ({"q": CODES, "q_scale": SCALES}, None, "seems to scale"),
        ({"weight": BYTES, "step": SCALES}, None, "seems to scale"),
        (BY_ROW | {"weight": CODES, "weight_zero_point": np.float32([[3]])}, None, "zero points that are not 0"),
        (BY_ROW | {"comfy_quant": COMFY}, None, "comfy_quant"),
        (BY_ROW | {"rotation": SCALES}, None, 'rotation" belongs to the quantised layer'),
        (BY_ROW | {"lora_down.weight": SCALES}, None, "belongs to the quantised layer"),
        (TILED | {"scale": SCALES}, DEEPSEEK, '.scale" belongs to the quantised layer'),
        (TILED, DEEPSEEK | {"hadamard": True}, '"hadamard"'),
        (TILED, DEEPSEEK | {"fmt": "e5m2"}, '"e5m2"'),
        (TILED, compressed("float-quantized", BY_TILE | {"sub_block_structure": [1, 16]}), '"sub_block_structure"'),
        ({"weight": CODES}, DEEPSEEK, "scales of tensor"),
        ({"weight_scale_inv": SCALES}, DEEPSEEK, "codes are missing"),
        ({"weight_packed": BYTES}, None, "codes or scales are missing"),
        ({"weight_packed": BYTES, "weight_scale": CODES[:, :2]}, NVFP4, "weight_global_scale is missing"),
        (
            {"weight": BYTES.view(np.int8), "weight_scale": SCALES[0]},
            compressed("int-quantized", {"symmetric": False}, {"num_bits": 4, "group_size": 2}),
            "weight_zero_point is missing",
        ),
        ({"weight": CODES.astype(BF16), "weight_scale": SCALES}, DEEPSEEK, "does not fit"),
        (TILED, DEEPSEEK | {"weight_block_size": [64, 64]}, "does not fit"),
        (TILED, DEEPSEEK | {"weight_block_size": [0, 64]}, "block size"),
        (TILED, compressed("float-quantized", BY_TILE, BY_TILE | {"block_structure": "65x128"}), "several groups"),
        (TILED, compressed("marlin-24", BY_TILE), "marlin-24"),
        (TILED, compressed("pack-quantized", {"num_bits": 3}), "3-bit"),
        (TILED, compressed("float-quantized", BY_TILE, transform_config={"config_groups": 1}), "transform_config"),
        (TILED, compressed("float-quantized", BY_TILE, sparsity_config={"format": "sparse-bitmask"}), "sparse-bitmask"),
        (TILED | {"weight_g_idx": np.int32([0])}, compressed("float-quantized", BY_TILE), "activation order"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(tmp_path, parts, quantization, cause):
    assert cause in refusal(save_layer(tmp_path / "in", parts, quantization))
