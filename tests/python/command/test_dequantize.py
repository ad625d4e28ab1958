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
@pytest.mark.parametrize("is_packed", [False, True])
@pytest.mark.parametrize(("columns", "group"), [(1056, 32), (1003, -1), (999, 37)])
def test_integers_with_zero_points(tmp_path, bits, is_packed, columns, group):
    half, shape, block = 1 << bits - 1, (601, columns), (1, columns if group < 0 else group)
    codes = RANDOM.integers(-half, half, shape)
    zero_points = RANDOM.integers(-half, half, (shape[0], columns // block[1]))
    parts = {"weight_scale": RANDOM.uniform(0.01, 1, zero_points.shape).astype(np.float16)}
    if is_packed:
        parts |= {"weight_packed": pack(codes + half, bits), "weight_shape": np.int64(shape)}
        parts["weight_zero_point"] = pack(zero_points.T + half, bits).T
    else:
        parts |= {"weight": np.int8(codes), "weight_zero_point": np.int8(zero_points)}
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
    assert config_of(tmp_path / "out") == {"text_config": {}, "dtype": "float32"}
    assert_same(load(tmp_path / "out"), {WEIGHT: values})
    assert_same(load(tmp_path / "file"), {WEIGHT: values})


def test_scales_by_row_need_no_config(tmp_path):
    parts, values = fp8_layer((5, 6), (1, 6))
    convert(save(tmp_path / "in", parts), tmp_path / "out", "f32")
    assert_same(load(tmp_path / "out"), {"weight": values})


CODES, SCALES, BYTES = np.ones((130, 32), E4M3), np.ones((2, 1), np.float32), np.ones((130, 16), np.uint8)
TILED = {"weight": CODES, "weight_scale": SCALES}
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
        ({"gate_up": CODES, "gate_up_scale_inv": SCALES}, DEEPSEEK, "seems to scale"),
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
