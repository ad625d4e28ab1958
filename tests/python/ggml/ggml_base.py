"""ggml's own reference functions."""

import ctypes
import enum
import os
from ctypes import c_int64

import gguf
import numpy as np

# The gguf package does not have Q2_0 yet, and gives Q8_1 the size that it once had.
Type = enum.IntEnum("Type", {kind.name: kind.value for kind in gguf.GGMLQuantizationType} | {"Q2_0": 42})
SIZES = {Type(kind): sizes for kind, sizes in gguf.GGML_QUANT_SIZES.items()} | {
    Type.Q2_0: (64, 18),
    Type.Q8_1: (32, 36),
}

BY_REFERENCE = [Type.Q4_0, Type.Q4_1, Type.Q5_0, Type.Q5_1, Type.Q8_0, Type.Q8_1, Type.Q8_K]
SEARCHED = [Type.Q2_K, Type.Q3_K, Type.Q4_K, Type.Q5_K, Type.Q6_K, Type.IQ4_NL, Type.IQ4_XS, Type.MXFP4, Type.NVFP4]
READABLE = [*BY_REFERENCE, *SEARCHED, Type.TQ1_0, Type.TQ2_0, Type.Q1_0, Type.Q2_0]

base = ctypes.CDLL(os.environ["GGML_REFERENCE"])


def suffix(kind):
    """The type as ggml's functions spell it."""
    return kind.name.lower().replace("_k", "_K")


def room(values, kind):
    """A row of bytes for each block."""
    elements, block_bytes = SIZES[kind]
    return np.zeros((values.size // elements, block_bytes), np.uint8)


def quantize(values, kind):
    values, blocks = np.ascontiguousarray(values, np.float32), room(values, kind)
    base[f"quantize_row_{suffix(kind)}_ref"](values.ctypes, blocks.ctypes, c_int64(values.size))
    return blocks


def dequantize(blocks, kind):
    if kind == Type.Q8_1:
        # ggml never decodes it. Without its sum it is Q8_0.
        blocks, kind = np.ascontiguousarray(np.delete(blocks, [2, 3], axis=1)), Type.Q8_0
    values = np.empty(len(blocks) * SIZES[kind][0], np.float32)
    base[f"dequantize_row_{suffix(kind)}"](blocks.ctypes, values.ctypes, c_int64(values.size))
    return values
