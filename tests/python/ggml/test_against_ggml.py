"""The same bytes and values as ggml's reference functions."""

from ctypes import byref, c_size_t

import ggml_base
import ml_dtypes
import numpy as np
import pytest
from binding import Error, check, dtype_from_name, lib
from ggml_base import BY_REFERENCE, READABLE, SIZES, Type

each_readable = pytest.mark.parametrize("kind", READABLE, ids=lambda kind: kind.name)
each_writable = pytest.mark.parametrize("kind", BY_REFERENCE, ids=lambda kind: kind.name)


def byte_count(kind, count):
    result = c_size_t()
    check(lib.dtb_ggml_byte_count(kind, c_size_t(count), byref(result)))
    return result.value


def assert_same_blocks(values, kind):
    expected = ggml_base.quantize(values, kind)
    blocks, src_type = np.empty_like(expected), dtype_from_name(values.dtype.name)
    assert byte_count(kind, values.size) == expected.size
    check(lib.dtb_ggml_quantize(values.ctypes, src_type, c_size_t(values.size), blocks.ctypes, kind, None, None))
    np.testing.assert_array_equal(blocks, expected)


def assert_same_values(blocks, kind):
    expected = ggml_base.dequantize(blocks, kind)
    values, f32 = np.empty_like(expected), dtype_from_name("float32")
    check(lib.dtb_ggml_dequantize(blocks.ctypes, kind, c_size_t(values.size), values.ctypes, f32, None))
    # ggml's NaNs are whatever the CPU makes.
    np.testing.assert_array_equal(values.view("u4"), np.where(np.isnan(expected), 0x7FC00000, expected.view("u4")))


@each_writable
@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_quantising_real_weights(weights, kind, dtype):
    assert_same_blocks(weights.astype(dtype), kind)


@each_writable
def test_quantising_ties(kind):
    """Halves of a step and their neighbours, with steps that f32 holds exactly and steps that it does not."""
    steps = {Type.Q4_0: 8, Type.Q4_1: 15, Type.Q5_0: 16, Type.Q5_1: 31}.get(kind, 127)
    random, shape = np.random.default_rng(0), (8192, 32)
    lowest = 0 if kind in (Type.Q4_1, Type.Q5_1) else -steps
    values = (random.integers(2 * lowest, 2 * steps, shape) / 2).astype(np.float32)
    values = np.nextafter(values, values + random.integers(-1, 2, shape).astype(np.float32)).clip(lowest, steps)
    values[:, :2] = lowest, steps
    values = random.permuted(values, axis=1)
    assert_same_blocks(values, kind)
    assert_same_blocks(values * random.uniform(-3, 3, (len(values), 1)).astype(np.float32), kind)


@each_writable
def test_quantising_zeros_and_equal_magnitudes(kind):
    random = np.random.default_rng(1)
    for levels in ([0.0, -0.0], [0.0, -0.0, 1], [0.0, -0.0, -1], [-3, -1, 1, 3], [-2, -1], [5]):
        assert_same_blocks(random.choice(levels, (256, 32)).astype(np.float32), kind)


@each_writable
def test_quantising_every_size_of_value(kind):
    """From where 1 / d would overflow to where the range would: beyond those, ggml's conversions are undefined."""
    values = np.random.default_rng(2).uniform(-1, 1, (8, 245, 256)) * 2.0 ** np.arange(-118, 127)[:, None]
    assert_same_blocks(values.astype(np.float32), kind)


@each_readable
def test_dequantising_real_weights(weights, kind):
    assert_same_values(ggml_base.quantize(weights[::16], kind), kind)


@each_readable
def test_dequantising_random_bytes(kind):
    elements, block_bytes = SIZES[kind]
    assert_same_values(np.random.default_rng(3).integers(0, 256, (2**21 // elements, block_bytes), np.uint8), kind)


@pytest.mark.parametrize("kind", sorted(set(Type) - set(READABLE)), ids=lambda kind: kind.name)
def test_other_types_are_refused_by_name(kind):
    with pytest.raises(Error, match=rf"\b{kind.name}\b"):
        byte_count(kind, 256)
