"""The recipes whose programs are in examples/. The test of the samples runs the others."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs/recipes.md").read_text()


def test_the_kv_cache_loses_what_numpy_does():
    token, head, i = np.ogrid[:256, :4, :128]
    keys = (np.sin(token * 1000 + head * 128 + i) * 1000.0 ** (head - 1)).astype(np.float32)
    scales = np.abs(keys).max(axis=2, keepdims=True) / np.float32(127)
    back = np.rint(keys / scales) * scales
    errors = np.linalg.norm((back - keys).astype(float), axis=(0, 2)) / np.linalg.norm(keys.astype(float), axis=(0, 2))

    printed = subprocess.check_output([os.environ["KV_CACHE"]], text=True).splitlines()
    assert printed[0] == f"256 tokens in {keys.size + scales.nbytes} bytes, not {keys.nbytes}"
    assert printed[1:] == [f"head {head}: error {error:.3%}" for head, error in enumerate(errors)]
    assert "\n".join(printed) in PAGE


def test_the_pages_excerpts_are_the_kv_caches_code():
    code = (ROOT / "examples/kv_cache.c").read_text()
    lines = "".join(re.findall(r"```h\n(.*?)```", PAGE, re.DOTALL)).splitlines()
    assert lines and all(line.strip() in code for line in lines)
