"""ggml accepts the blocks whose scales we search for, reads our values from them, and loses more with its own."""

import ctypes
from ctypes import byref, c_int64, c_size_t, c_uint32, c_void_p

import ggml_base
import numpy as np
import pytest
from binding import check, dtype_from_name, lib
from ggml_base import SEARCHED, Type
from test_against_ggml import assert_same_values

CASES = [(kind, False) for kind in SEARCHED]
CASES += [(kind, True) for kind in [Type.Q4_0, Type.Q4_1, Type.Q5_0, Type.Q5_1, *SEARCHED]]
each_case = pytest.mark.parametrize(("kind", "is_weighted"), CASES, ids=lambda part: getattr(part, "name", part))
IMPORTANCE = np.random.default_rng(0).lognormal(size=256).astype(np.float32)


class PlanOptions(ctypes.Structure):
    _fields_ = [
        *((name, c_size_t) for name in ("struct_size", "convert", "code_stride", "scale_stride", "zero_point_stride")),
        ("importance", c_void_p),
        *((name, c_uint32) for name in ("assumes_default_fpu", "reserved")),
    ]


def ours(matrix, kind, is_weighted):
    options = PlanOptions(ctypes.sizeof(PlanOptions), importance=IMPORTANCE.ctypes.data if is_weighted else None)
    plan, blocks, window = c_void_p(), ggml_base.room(matrix, kind), (c_size_t * 4)(0, len(matrix), 0, 256)
    check(lib.dtb_plan_new_ggml(dtype_from_name("float32"), kind, c_size_t(256), byref(options), byref(plan)))
    check(lib.dtb_plan_encode(plan, matrix.ctypes, c_size_t(0), blocks.ctypes, None, None, window))
    lib.dtb_plan_free(plan)
    return blocks


def theirs(matrix, kind, is_weighted):
    blocks, function = ggml_base.room(matrix, kind), ggml_base.base[f"quantize_{ggml_base.suffix(kind)}"]
    function(matrix.ctypes, blocks.ctypes, *map(c_int64, matrix.shape), IMPORTANCE.ctypes if is_weighted else None)
    return blocks


@each_case
def test_ggml_validates_and_decodes(weights, kind, is_weighted):
    sizes = np.float32(10) ** np.arange(-45, 39, dtype=np.float32)[:, None]
    matrix = np.concatenate([weights[::4], weights[: len(sizes)] * sizes, np.zeros((1, 256), np.float32)])
    blocks = ours(matrix, kind, is_weighted)
    validate = ggml_base.base.ggml_validate_row_data
    validate.restype = ctypes.c_bool
    assert validate(kind, blocks.ctypes, c_size_t(blocks.size))
    assert np.isfinite(ggml_base.dequantize(blocks, kind)).all()
    assert_same_values(blocks, kind)


@each_case
def test_the_error_is_less_than_ggml_s(weights, kind, is_weighted):
    matrix = weights[::8].copy()

    def error(quantize):
        restored = ggml_base.dequantize(quantize(matrix, kind, is_weighted), kind).reshape(matrix.shape)
        return np.sum((restored - matrix) ** 2 * (IMPORTANCE if is_weighted else 1))

    assert error(ours) < error(theirs)
