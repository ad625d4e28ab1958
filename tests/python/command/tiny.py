"""Tiny random models of transformers' architectures, and comparing what transformers loads."""

import re

import torch
import transformers
from models import config_of, convert
from safetensors.torch import load_file, save_file
from transformers.models.auto import modeling_auto as auto

# For each architecture, the class with the most parts.
CLASSES = {
    **auto.MODEL_MAPPING_NAMES,
    **auto.MODEL_FOR_DEPTH_ESTIMATION_MAPPING_NAMES,
    **auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
    **auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES,
    **auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES,
    **auto.MODEL_FOR_SPEECH_SEQ_2_SEQ_MAPPING_NAMES,
    **auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES,
    "encoder-decoder": "EncoderDecoderModel",
}
WIDTH, MAX_PARAMETERS = 128, 45_000_000
LAYER_COUNT = re.compile(r"(num_hidden|num|n|(num_)?(encoder|decoder))_layers?|depth")
# The most that a setting may be, by the first pattern that its key matches.
LIMITS = {
    LAYER_COUNT.pattern: 2,
    r".*(head_dim|head_size|d_kv|kv_channels)": 512,
    r".*(heads?|head_kv)|n_groups?|topk_group|first_k_dense_replace|mamba_n_groups|num_dense_layers": 1,
    r".*(experts_per_tok(en)?|top_?k|top_k_experts|moe_k)": 2,
    r".*experts": 4,
    r".*(vocab.*|positions?|position_embeddings|n_ctx|seq_len|context_length)": 256,
    # With one tile for each matrix, a loader that cannot spread the scales of tiles would pass.
    r".*(intermediate|ffn|expert).*(size|dim)|d_ff": 2 * WIDTH,
    r".*(size|dim|width|channels|rank|dimension|size_mlp)|dim_.*|d_(model|ff|inner|embed)|n_(embd|inner)|dff": WIDTH,
}
# What the limits above would leave inconsistent, or the default config lacks.
MAMBA = {"mamba_n_heads": 4, "mamba_d_head": 64}
BERT = {"model_type": "bert", "hidden_size": WIDTH, "intermediate_size": WIDTH, "num_attention_heads": 1}
BERT |= {"num_hidden_layers": 1, "vocab_size": 256}
LFM = {"num_hidden_layers": 2, "block_dim": WIDTH, "conv_dim": WIDTH, "layer_types": ["conv", "full_attention"]}
DECODER = BERT | {"is_decoder": True, "add_cross_attention": True}
SETTINGS = {
    "mamba2": {"num_heads": 4},
    "bamba": MAMBA | {"attn_layer_indices": [1]},
    "granitemoehybrid": MAMBA | {"layer_types": ["mamba", "attention"]},
    "falcon_h1": MAMBA | {"mamba_d_ssm": 256},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1},
    "gpt_neo": {"attention_types": [[["global", "local"], 1]]},
    "deepseek_v2": {"num_experts_per_tok": 2, "first_k_dense_replace": 1, "n_group": 1, "topk_group": 1},
    "deepseek_v3": {"topk_method": "noaux_tc"},
    "dots1": {"n_routed_experts": 4, "n_shared_experts": 1, "num_experts_per_tok": 2, "first_k_dense_replace": 1},
    "nemotron": {"num_key_value_heads": 1},
    "diffllama": {"num_attention_heads": 2, "num_key_value_heads": 2},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"]},
    "gemma3n_text": {"num_kv_shared_layers": 0},
    # vLLM reads these, which published configs have.
    "glm4_moe": {"head_dim": WIDTH},
    "glm4_moe_lite": {"first_k_dense_replace": 1},
    "minimax_m2": {"rotary_dim": 64, "scoring_func": "sigmoid", "use_routing_bias": True},
    "qwen3_vl_moe": {"text_config": {"norm_topk_prob": True}},
    "glm4v_moe": {"text_config": {"head_dim": WIDTH}},
    "lfm2": LFM,
    "lfm2_vl": {"text_config": LFM},
    "zamba2": {"attention_head_dim": 2 * WIDTH, "attention_hidden_size": 2 * WIDTH},
    "gemma3": {"mm_tokens_per_image": 4},
    "encoder-decoder": {"encoder": BERT, "decoder": DECODER},
    "vision-encoder-decoder": {"encoder": BERT | {"model_type": "vit"}, "decoder": DECODER},
}
# Published models have these parts, and the default config does not.
OPTIONAL_PARTS = dict.fromkeys(["gemma4", "gemma4_unified"], ["vision_config", "audio_config"])


def shrink(settings):
    """The settings of a config and its parts, with few and narrow layers. Those that stay are of every kind."""
    count = next((value for key, value in settings.items() if LAYER_COUNT.fullmatch(key) and type(value) is int), 0)
    by_layer = [key for key, value in settings.items() if count > 2 and isinstance(value, list) and len(value) == count]
    first_of_kind = {repr([settings[key][layer] for key in by_layer]): layer for layer in reversed(range(count))}
    layers = sorted({0, 1, *sorted(first_of_kind.values())[:4]})
    small = {}
    for key, value in settings.items():
        if key in by_layer:
            value = [value[layer] for layer in layers]
        elif key == "per_layer_config" and value:
            own = {int(layer): each for layer, each in value.items()}
            value = {place: shrink(own[layer]) for place, layer in enumerate(layers) if layer in own}
        elif key == "head_dim" and value is None:
            value = WIDTH
        elif isinstance(value, dict) and ("model_type" in value or key.endswith("_config")):
            value = shrink(value)
        elif type(value) is int and LAYER_COUNT.fullmatch(key):
            value = min(value, len(layers))
        elif type(value) is int and re.search("token_(id|index)$|padding_idx", key):
            value = value % 256 if value > 0 else value
        elif type(value) is int:
            value = min(value, next((most for pattern, most in LIMITS.items() if re.fullmatch(pattern, key)), value))
        elif key == "depths" and isinstance(value, list):
            value = [1] * len(value)
        elif key in ("out_features", "out_indices", "stage_names") and count > 2:
            continue
        small[key] = value
    if type(small.get("image_size")) is type(small.get("patch_size")) is int:
        small["image_size"] -= small["image_size"] % small["patch_size"]
    return small


def class_of(architecture):
    name = CLASSES[architecture]
    return getattr(transformers, name if isinstance(name, str) else name[0])


def build(architecture, dtype=torch.bfloat16, **settings):
    model_class, own = class_of(architecture), SETTINGS.get(architecture, {})
    config_class = transformers.CONFIG_MAPPING[architecture]
    defaults = {} if architecture.endswith("encoder-decoder") else shrink(config_class().to_dict())
    for part in OPTIONAL_PARTS.get(architecture, []):
        defaults[part] = shrink(config_class.sub_configs[part]().to_dict())
    own = {key: (defaults.get(key) or {}) | each if isinstance(each, dict) else each for key, each in own.items()}
    config = config_class.from_dict(defaults | own | settings)
    with torch.device("meta"):
        model = model_class._from_config(config, dtype=dtype)
    assert model.num_parameters() <= MAX_PARAMETERS, f"{model.num_parameters()} parameters"
    model.to_empty(device="cpu").tie_weights()
    torch.manual_seed(0)
    for tensor in model.state_dict().values():
        if tensor.is_floating_point():
            tensor.copy_(torch.randn(tensor.shape) * 0.02 * 2.0 ** torch.randint(-2, 2, ()))
        else:
            tensor.zero_()
    return model


def save(model, folder):
    """In the layout of published checkpoints, whose vision tower has a prefix that transformers no longer writes."""
    model.save_pretrained(folder)
    tensors = load_file(folder / "model.safetensors")
    if "vision_tower.post_layernorm.weight" in tensors:
        tensors = {name.replace("vision_tower.", "vision_tower.vision_model."): each for name, each in tensors.items()}
        save_file(tensors, folder / "renamed", {"format": "pt"})
        (folder / "renamed").replace(folder / "model.safetensors")
    return folder


def load_checked(loader, folder):
    """Loads a quantised model, and holds it to the command's own dequantised copy, with no call in between."""
    plain, config = folder.with_name(folder.name + "-plain"), config_of(folder)
    report = convert(folder, plain, config.get("dtype") or config["torch_dtype"])
    expected, expected_info = loader.from_pretrained(plain, output_loading_info=True)
    model, info = loader.from_pretrained(folder, output_loading_info=True)
    assert report["warnings"] == [] and set(info["missing_keys"]) == set(expected_info["missing_keys"])
    layers = {row["name"] for row in report["tensors"] if row["action"] == "dequantized"}
    assert not layers & set(expected_info["unexpected_keys"])
    assert [type(each).__name__ for each in model.modules()] == [type(each).__name__ for each in expected.modules()]
    weights = model.state_dict()
    for name, tensor in expected.state_dict().items():
        if name not in info["missing_keys"]:
            assert (weights[name].dtype, weights[name].shape) == (tensor.dtype, tensor.shape), name
            # transformers rounds NVFP4's scales to bf16 before it multiplies by them.
            assert weights[name].equal(tensor) or weights[name].allclose(tensor, rtol=2**-6, atol=0), name
    return model
