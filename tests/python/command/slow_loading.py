"""Tiny random models work after dtypebuf-convert, in transformers, diffusers and PEFT."""

import json

import diffusers
import peft
import pytest
import tiny
import torch
from compressed_tensors.compressors import BaseCompressor
from compressed_tensors.quantization import preset_name_to_scheme
from models import INDEX, QUANTIZED, config_of, convert, refusal, run, save_model
from safetensors.torch import load_file, save_file
from transformers import AutoModel, AutoModelForCausalLM, CLIPTextModel

IDS = torch.arange(3, 35)[None]
torch.set_grad_enabled(False)


def assert_same_weights(model, expected):
    torch.testing.assert_close(model.state_dict(), expected.state_dict(), rtol=0, atol=0)


def quantized_and_plain(folder, architecture, format):
    """Both are loaded, and neither has been called."""
    convert(tiny.save(tiny.build(architecture), folder / "in"), folder / "out", format)
    convert(folder / "out", folder / "plain", "bf16")
    return [tiny.class_of(architecture).from_pretrained(folder / name) for name in ("out", "plain")]


@pytest.mark.parametrize("format", ["fp8", "int8", "int4", "mxfp4"])
def test_a_part_of_clip_is_called_first(tmp_path, format):
    first, second = (
        each.get_text_features(IDS).pooler_output for each in quantized_and_plain(tmp_path, "clip", format)
    )
    assert first.equal(second) and first.isfinite().all()


@pytest.mark.parametrize("format", QUANTIZED)
def test_peft_merges_an_adapter(tmp_path, format):
    def merged(model):
        torch.manual_seed(0)
        adapter = peft.LoraConfig(target_modules=["q_proj", "down_proj"], init_lora_weights=False)
        return peft.get_peft_model(model, adapter).merge_and_unload()

    weights = [merged(model).state_dict() for model in quantized_and_plain(tmp_path, "llama", format)]
    # transformers rounds NVFP4's scales to bf16 before it multiplies by them.
    torch.testing.assert_close(*weights, rtol=0, atol=2**-8 * (format == "nvfp4"))


def test_peft_loads_a_cast_adapter(tmp_path):
    adapted = peft.get_peft_model(tiny.build("llama", torch.float32), peft.LoraConfig(init_lora_weights=False))
    adapted.save_pretrained(tmp_path / "in")
    assert convert(tmp_path / "in", tmp_path / "out", "bf16")["warnings"] == []
    loaded = peft.PeftModel.from_pretrained(tiny.build("llama", torch.float32), tmp_path / "out")
    expected = {name: each.bfloat16().float() for name, each in peft.get_peft_model_state_dict(adapted).items()}
    torch.testing.assert_close(peft.get_peft_model_state_dict(loaded), expected, rtol=0, atol=0)


def test_a_diffusers_pipeline(tmp_path):
    blocks = {"block_out_channels": [32], "layers_per_block": 1}
    crossed = {"down_block_types": ["CrossAttnDownBlock2D"], "up_block_types": ["CrossAttnUpBlock2D"]}
    parts = {
        "unet": diffusers.UNet2DConditionModel(sample_size=8, cross_attention_dim=tiny.WIDTH, **blocks, **crossed),
        "vae": diffusers.AutoencoderKL(**blocks),
        "text_encoder": CLIPTextModel(tiny.build("clip", torch.float32).config.text_config),
    }
    absent = dict.fromkeys(["tokenizer", "safety_checker", "feature_extractor"])
    scheduler = diffusers.DDIMScheduler(steps_offset=1, clip_sample=False)
    original = diffusers.StableDiffusionPipeline(**parts, **absent, scheduler=scheduler, requires_safety_checker=False)
    original.save_pretrained(tmp_path / "in")
    assert convert(tmp_path / "in", tmp_path / "out", "bf16")["warnings"] == []
    pipeline = diffusers.DiffusionPipeline.from_pretrained(tmp_path / "out", **absent, torch_dtype=torch.bfloat16)
    for name, part in parts.items():
        assert_same_weights(getattr(pipeline, name), part.to(torch.bfloat16))
    prompt = pipeline.text_encoder(IDS).last_hidden_state
    assert pipeline(prompt_embeds=prompt, guidance_scale=1, num_inference_steps=2).images[0].size == (8, 8)

    convert(tmp_path / "in/unet", tmp_path / "unet", "bf16")
    unet = diffusers.UNet2DConditionModel.from_pretrained(tmp_path / "unet", torch_dtype=torch.bfloat16)
    assert_same_weights(unet, parts["unet"])


def test_flux_is_only_cast(tmp_path):
    sizes = {"attention_head_dim": 16, "num_attention_heads": 2, "joint_attention_dim": 32, "pooled_projection_dim": 32}
    flux = diffusers.FluxTransformer2DModel(num_layers=1, num_single_layers=1, axes_dims_rope=[4, 4, 8], **sizes)
    flux.save_pretrained(tmp_path / "in")
    assert "no model_type" in refusal(tmp_path / "in", "fp8")
    convert(tmp_path / "in", tmp_path / "out", "f16")
    assert_same_weights(type(flux).from_pretrained(tmp_path / "out", torch_dtype=torch.half), flux.to(torch.half))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
@pytest.mark.parametrize("formats", [["bf16"], ["f16"], ["fp8", "bf16"]])
def test_deepseeks_router_keeps_its_bias(tmp_path, dtype, formats):
    model, bias = tiny.build("deepseek_v3", dtype), torch.linspace(6.817, 7.063, 4)
    model.model.layers[1].mlp.gate.e_score_correction_bias = bias
    folder = tiny.save(model, tmp_path / "in")
    for format in formats:
        assert convert(folder, folder := tmp_path / format, format)["warnings"] == []
        assert AutoModel.from_pretrained(folder).layers[1].mlp.gate.e_score_correction_bias.equal(bias)


KEEPS = [("gemma3", "*model.layers.1.self_attn.*"), ("gemma3", "vision_tower.*"), ("qwen2_moe", "*.experts.*")]
KEEPS += [("qwen2_moe", "*.1.mlp.experts.*"), ("vit", "*.0.attention.*"), ("t5", "*.wo.*")]


@pytest.mark.parametrize("format", QUANTIZED)
@pytest.mark.parametrize(("architecture", "keep"), KEEPS)
def test_some_layers_are_kept(tmp_path, architecture, keep, format):
    source = tiny.save(tiny.build(architecture, torch.half), tmp_path / "in")
    done = run(source, tmp_path / "out", format, "--keep", keep)
    if done.returncode == 0:
        assert done.stderr == ""
        tiny.load_checked(tiny.class_of(architecture), tmp_path / "out")
    else:
        assert "experts" in keep and "experts" in done.stderr


@pytest.mark.parametrize("format", QUANTIZED)
def test_stacked_experts_are_kept(tmp_path, format):
    tiny.build("qwen3_moe").save_pretrained(tmp_path / "in", save_original_format=False)
    assert "model.layers.0.mlp.experts.down_proj" in load_file(tmp_path / "in/model.safetensors")
    convert(tmp_path / "in", tmp_path / "out", format, "--keep", "*.experts.*", *["--unverified"] * (format == "nvfp4"))
    tiny.load_checked(AutoModelForCausalLM, tmp_path / "out")


@pytest.mark.parametrize("format", ["int8", "int4", "mxfp4"])
def test_a_model_that_stays_compressed_until_it_is_called(tmp_path, format):
    """That way, transformers goes by the config's `ignore`, as engines do."""
    convert(tiny.save(tiny.build("llama"), tmp_path / "in"), tmp_path / "out", format, "--keep", "*.1.mlp.*")
    expected = tiny.load_checked(AutoModelForCausalLM, tmp_path / "out")(IDS).logits
    config = config_of(tmp_path / "out")
    del config["quantization_config"]["dequantize"]
    (tmp_path / "out/config.json").write_text(json.dumps(config))
    assert AutoModelForCausalLM.from_pretrained(tmp_path / "out")(IDS).logits.equal(expected)


def test_a_name_in_two_shards(tmp_path):
    tiny.build("llama").save_pretrained(source := tmp_path / "in", max_shard_size="200KB")
    shards, weight_map = sorted(source.glob("*.safetensors")), json.loads((source / INDEX).read_text())["weight_map"]
    # One copy comes before the shard that the index names, and one after.
    for shard, other in (shards[0], shards[1]), (shards[-1], shards[-2]):
        name = next(name for name in weight_map if weight_map[name] == other.name)
        stale = {key: each.clone() for key, each in load_file(shard).items()} | {name: load_file(other)[name] + 1}
        save_file(stale, shard, {"format": "pt"})
    convert(source, tmp_path / "out", "bf16")
    assert_same_weights(*map(AutoModelForCausalLM.from_pretrained, [tmp_path / "out", source]))


def test_the_shards_of_a_variant(tmp_path):
    (model := tiny.build("llama")).save_pretrained(tmp_path / "in", max_shard_size="200KB", variant="fp16")
    convert(tmp_path / "in", tmp_path / "out", "f32")
    assert_same_weights(AutoModelForCausalLM.from_pretrained(tmp_path / "out", variant="fp16"), model.float())


def test_the_config_names_the_weights(tmp_path):
    source = tiny.save(model := tiny.build("llama"), tmp_path / "in")
    (source / "model.safetensors").rename(source / "real.safetensors")
    save_file({"other": torch.ones(1)}, source / "model.safetensors")
    (source / "config.json").write_text(json.dumps(config_of(source) | {"transformers_weights": "real.safetensors"}))
    convert(source, tmp_path / "out", "f32")
    assert_same_weights(AutoModelForCausalLM.from_pretrained(tmp_path / "out"), model.float())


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
