"""vLLM's own building and loading of a model, on a CPU. No kernel is chosen or run."""

import contextlib
import functools
import importlib
import os
import pkgutil
import re
import tempfile
from unittest.mock import MagicMock

os.environ.update(VLLM_TARGET_DEVICE="cpu", VLLM_NO_USAGE_STATS="1", VLLM_LOGGING_LEVEL="ERROR")
os.environ.update(VLLM_HOST_IP="127.0.0.1", GLOO_SOCKET_IFNAME="lo")

import torch
from models import config_of
from safetensors.torch import load_file
from vllm import ModelRegistry, distributed
from vllm.config import LoadConfig, ModelConfig, VllmConfig, set_current_vllm_config
from vllm.model_executor.layers import quantization
from vllm.model_executor.layers.fused_moe import config as moe_config
from vllm.model_executor.layers.quantization import compressed_tensors
from vllm.model_executor.model_loader.default_loader import DefaultModelLoader
from vllm.model_executor.model_loader.utils import initialize_model
from vllm.utils.torch_utils import set_default_torch_dtype

UNSET_BYTE = 255


def replace_kernel_choices():
    modules = pkgutil.walk_packages(compressed_tensors.__path__, compressed_tensors.__name__ + ".")
    others = [f"{quantization.__name__}.mxfp4", "vllm.model_executor.layers.fused_moe.unquantized_fused_moe_method"]
    # Those for other makers' hardware need its packages.
    names = [module.name for module in modules if "flydsl" not in module.name]
    for module in map(importlib.import_module, names + others):
        for name in list(vars(module)):
            if re.fullmatch(r"(init|choose)_\w+_kernel", name):
                setattr(module, name, lambda *_, **__: MagicMock(__name__="kernel"))
            elif re.fullmatch(r"select_\w+_moe_backend", name):
                # A GPU would choose Marlin for integer experts, and only that takes a scale for each row.
                backend = module.WNA16MoEBackend.MARLIN if "wna16" in name else MagicMock()
                setattr(module, name, lambda *_, backend=backend, **__: (backend, MagicMock()))
    # Experts with no gate, as Nemotron's are, have kernels only on a GPU.
    moe_config.current_platform = MagicMock(wraps=moe_config.current_platform, is_cuda_alike=lambda: True)
    for activation in "gelu_new", "gelu_fast", "gelu_quick", "gelu_and_mul", "gelu_tanh_and_mul":
        setattr(torch.ops._C, activation, None)


replace_kernel_choices()


@functools.cache
def join_group():
    store = f"file://{tempfile.mkdtemp()}/store"
    # With no model in the config, vLLM also makes the group that experts need.
    with set_current_vllm_config(VllmConfig()):
        distributed.init_distributed_environment(1, 0, store, 0, backend="gloo")
        distributed.initialize_model_parallel(1, 1)


def class_of(folder):
    """None if vLLM does not list the model."""
    name = config_of(folder)["architectures"][0]
    if name not in ModelRegistry.models:
        return None
    model_class = ModelRegistry.models[name].load_model_cls()
    # A class that is registered by name would be inspected in a new process.
    ModelRegistry.register_model(name, model_class)
    return model_class


def is_unset(parameter):
    return parameter == UNSET_BYTE if parameter.dtype == torch.uint8 else parameter.float().isnan()


@contextlib.contextmanager
def building(folder):
    """The model, with a marker in each parameter, and a function that loads its weights."""
    assert class_of(folder)
    join_group()
    model_config = ModelConfig(str(folder), skip_tokenizer_init=True, enforce_eager=True, dtype="bfloat16")
    config = VllmConfig(model_config=model_config, load_config=LoadConfig(use_tqdm_on_load=False))
    with set_current_vllm_config(config), set_default_torch_dtype(torch.bfloat16), torch.no_grad():
        model = initialize_model(config)
        for parameter in model.parameters():
            parameter.data.fill_(
                torch.nan if parameter.is_floating_point() else UNSET_BYTE * (parameter.dtype == torch.uint8)
            )
        yield model, lambda: DefaultModelLoader(config.load_config).load_weights(model, model_config)


def scale_sum(tensors):
    """The sum of the scales that are set."""
    scales = [tensor.data for name, tensor in tensors if name.endswith("weight_scale")]
    return sum(tensor.double()[~is_unset(tensor)].sum().item() for tensor in scales)


def check_loading(folder):
    """Every weight and scale is set, every scale of the file arrives, and a fused layer has one global scale."""
    with building(folder) as (model, load):
        load()
        for name, parameter in model.named_parameters():
            if re.search(r"weight(_scale|_global_scale)?$", name) and parameter.dtype != torch.uint8:
                assert not is_unset(parameter.data).all() and not (
                    "scale" in name and is_unset(parameter.data).any()
                ), name
            elif name.endswith("weight_scale"):
                assert not is_unset(parameter.data).any(), name
            if name.endswith("weight_global_scale") and "w2_" not in name:
                assert (parameter.data == parameter.data[..., :1]).all(), name
        stored = scale_sum(load_file(folder / "model.safetensors").items())
        assert abs(scale_sum(model.named_parameters()) - stored) <= 1e-9 * stored


def magnitude(tensors):
    """The sum of the magnitudes that the fp8 codes and their scales stand for, as far as they are set."""
    pairs = [(tensor, tensors[f"{name}_scale"]) for name, tensor in tensors.items() if f"{name}_scale" in tensors]
    return sum((codes.data.double() * scales.data.double()).abs().nansum().item() for codes, scales in pairs)


def takes_scales(folder, layer_sets):
    """For each set of modules in fp8, whether their values arrive when they are loaded by themselves."""
    tensors = load_file(folder / "model.safetensors")
    with building(folder) as (model, _):
        for modules in layer_sets:
            own = {name: tensor for name, tensor in tensors.items() if name.rpartition(".")[0] in modules}
            before = magnitude(dict(model.named_parameters()))
            with contextlib.suppress(Exception):
                model.load_weights(iter(own.items()))
            yield abs(magnitude(dict(model.named_parameters())) - before - magnitude(own)) < 1e-9 * magnitude(own)
