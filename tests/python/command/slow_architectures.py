"""For every architecture in transformers, the layers that get scales are just those whose scales it would read.

Each is built with no weights, and the command gets a checkpoint with its names and tiny shapes. A failure means that
the architecture belongs in one of the lists of command/src/architectures.rs.
"""

import glob
import re
from collections import Counter

import numpy as np
import torch
import transformers
from compressed_tensors.utils.match import match_named_modules
from models import config_of, load, run, save_model
from transformers.conversion_mapping import get_model_conversion_mapping
from transformers.core_model_loading import WeightConverter, WeightRenaming, rename_source_key, revert_weight_conversion
from transformers.models.auto import modeling_auto as auto

CLASSES = {
    **auto.MODEL_MAPPING_NAMES,
    **auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES,
    **auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
    **auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES,
    **auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES,
}


def shrink(config):
    """Fewer blocks and experts are quicker to build, and have the same names."""
    for key, value in vars(config).items():
        if isinstance(value, transformers.PreTrainedConfig):
            shrink(value)
        elif type(value) is int and re.fullmatch("(num_hidden|num|n|encoder|decoder)_layers?|depth", key):
            setattr(config, key, min(value, 6))
        elif type(value) is int and re.fullmatch("(num|n_routed|num_local|moe_num)_experts", key):
            setattr(config, key, min(value, 2))
    return config


def build(class_name):
    """The model and its checkpoint, or None where that takes other packages or more than the default config."""
    try:
        model_class = getattr(transformers, class_name if isinstance(class_name, str) else class_name[0])
        with torch.device("meta"), transformers.initialization.no_init_weights():
            model = model_class(shrink(model_class.config_class()))
        return model, revert_weight_conversion(model, model.state_dict())
    except Exception:
        return None


def mismatches(model, folder):
    """The modules that would have scales and not read them, or the reverse."""
    conversions, parameters = get_model_conversion_mapping(model), model.state_dict()
    by_kind = [[each for each in conversions if isinstance(each, kind)] for kind in (WeightRenaming, WeightConverter)]
    scaled = set()
    for name in (name.removesuffix("_scale") for name in load(folder) if name.endswith(".weight_scale")):
        loaded, converter = rename_source_key(name, *by_kind, model.base_model_prefix, parameters)
        if loaded not in parameters and name in parameters:
            loaded, converter = name, None
        if not converter:
            scaled.add(loaded.removesuffix(".weight"))
        elif not re.search(r"\bexperts\.\d+\.", name):
            scaled.add(f"{name}, which is split or joined")
    ignore = config_of(folder)["quantization_config"]["ignore"]
    return scaled ^ {name for name, _ in match_named_modules(model, ["Linear"], ignore)}


def can_load_packed(model, folder):
    """Whether the model's initialisation, which is part of loading, gets by without its quantised layers' weights."""
    config = config_of(folder)["quantization_config"]
    if not config.get("dequantize"):
        for tensor in [*model.parameters(), *model.buffers()]:
            tensor._is_hf_initialized = True
        for _, module in match_named_modules(model, ["Linear"], config["ignore"]):
            del module.weight
        try:
            model.initialize_weights()
        except AttributeError:
            return False
    return True


def test_every_architecture(tmp_path):
    counts, failures = Counter(), {}
    for architecture, class_name in CLASSES.items():
        if not (built := build(class_name)):
            counts["not built"] += 1
            continue
        model, checkpoint = built
        tensors = {
            name: np.ones([1, 32] if tensor.ndim == 2 else [1], np.float32) for name, tensor in checkpoint.items()
        }
        source = save_model(tmp_path / architecture, tensors, {"model_type": model.config.model_type})
        # First with nothing kept, and then with one block of each stack.
        blocks = dict(match.groups() for name in tensors if (match := re.match(r"(\D*\.)(\d+)\.", name)))
        for number, keep in enumerate([[], *(["--keep", f"{glob.escape(stack)}{i}.*"] for stack, i in blocks.items())]):
            output = tmp_path / f"{architecture}.{number}"
            done = run(source, output, "int4", *keep)
            assert done.returncode in (0, 1), done.stderr
            counts["refused" if done.returncode else "quantised"] += not keep
            if done.returncode == 0 and (wrong := mismatches(model, output)):
                failures[architecture] = (keep, min(wrong))
                break
        if (output := tmp_path / f"{architecture}.0").exists() and not can_load_packed(model, output):
            failures[architecture] = "needs plain weights"
    print(f"\nArchitectures: {dict(counts)}")
    assert not failures, "\n".join(map(str, failures.items()))
    assert counts["quantised"] > 400
