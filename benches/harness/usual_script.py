"""usual_script.py INPUT OUTPUT FORMAT: converts a safetensors file as people do with PyTorch."""

import sys

import torch
from safetensors.torch import load_file, save_file

source, target, format = sys.argv[1:]
results = {}
for name, tensor in load_file(source).items():
    if format not in ("fp8", "int8"):
        results[name] = tensor.to(getattr(torch, format))
    elif name.endswith("_proj.weight"):
        scales = tensor.abs().amax(1, keepdim=True) / (448 if format == "fp8" else 127)
        codes = tensor.float() / scales
        results[name] = codes.to(torch.float8_e4m3fn) if format == "fp8" else codes.round().clamp(-128, 127).char()
        results[name + "_scale"] = scales
    else:
        results[name] = tensor
save_file(results, target, {"format": "pt"})
