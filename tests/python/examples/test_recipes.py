"""The recipes whose programs are in examples/. The test of the samples runs the others."""

import os
import re
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import save_file

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs/recipes.md").read_text()


def test_the_kv_cache_loses_what_ml_dtypes_does():
    token, head, i = np.ogrid[:256, :4, :128]
    keys = (np.sin(token * 1000 + head * 128 + i) * 1000.0 ** (head - 1)).astype(np.float32)
    scales = np.abs(keys).max(axis=2, keepdims=True) / np.float32(448)
    back = (keys / scales).astype(ml_dtypes.float8_e4m3fn).astype(np.float32) * scales
    errors = np.linalg.norm((back - keys).astype(float), axis=(0, 2)) / np.linalg.norm(keys.astype(float), axis=(0, 2))

    printed = subprocess.check_output([os.environ["KV_CACHE"]], text=True).splitlines()
    assert printed[0] == f"256 tokens in {keys.size + scales.nbytes} bytes, not {keys.nbytes}"
    assert printed[1:] == [f"head {head}: error {error:.3%}" for head, error in enumerate(errors)]
    assert "\n".join(printed) in PAGE


def test_the_pages_excerpts_are_the_kv_caches_code():
    code = (ROOT / "examples/kv_cache.c").read_text()
    lines = "".join(re.findall(r"```h\n(.*?)```", PAGE, re.DOTALL)).splitlines()
    assert lines and all(line.strip() in code for line in lines)


def compare_formats(path):
    return subprocess.check_output([os.environ["COMPARE_FORMATS"], path], text=True)


def test_the_table_of_formats_is_what_the_model_gives():
    assert compare_formats(hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", "model.safetensors")) in PAGE


def test_a_row_of_that_table_equals_pytorch(tmp_path):
    weights = torch.randn(50, 64, generator=torch.Generator().manual_seed(1))
    save_file({"up.weight": weights, "embed.weight": 9 * weights, "norm.weight": torch.ones(64)}, tmp_path / "in")
    scales = weights.abs().amax(1, keepdim=True) / 127
    back = (weights / scales).round() * scales
    error, zeroed = (back - weights).norm() / weights.norm(), back.eq(0).double().mean()
    assert f"| int8 by row | 8.50 | {error:.2%} | {zeroed:.2%} |" in compare_formats(tmp_path / "in")
