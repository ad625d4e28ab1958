"""ggml's own reference functions."""

import ctypes
import os
from ctypes import c_int64

import numpy as np
from gguf import GGML_QUANT_SIZES
from gguf import GGMLQuantizationType as Type

WRITABLE = [Type.Q4_0, Type.Q4_1, Type.Q5_0, Type.Q5_1, Type.Q8_0]
READABLE = [*WRITABLE, Type.Q2_K, Type.Q3_K, Type.Q4_K, Type.Q5_K, Type.Q6_K, Type.IQ4_NL, Type.MXFP4]

base = ctypes.CDLL(os.environ["GGML_BASE"])
base.ggml_type_name.restype = ctypes.c_char_p


def quantize(values, kind):
    """Gives a row of bytes for each block."""
    elements, block_bytes = GGML_QUANT_SIZES[kind]
    values, blocks = (
        np.ascontiguousarray(values, np.float32),
        np.zeros((values.size // elements, block_bytes), np.uint8),
    )
    base[f"quantize_row_{base.ggml_type_name(kind).decode()}_ref"](values.ctypes, blocks.ctypes, c_int64(values.size))
    return blocks


def dequantize(blocks, kind):
    values = np.empty(len(blocks) * GGML_QUANT_SIZES[kind][0], np.float32)
    base[f"dequantize_row_{base.ggml_type_name(kind).decode()}"](blocks.ctypes, values.ctypes, c_int64(values.size))
    return values
