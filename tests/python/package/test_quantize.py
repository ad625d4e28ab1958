import dataclasses
import itertools
import math
import pickle

import ml_dtypes
import numpy as np
import pytest
from dtypebuf import Quantized, Scheme, dequantize, quantize
from samples import FORMATS, LAYOUTS, assert_same, normal, pack


def model(x, scheme):
    """The codes, scales, zero points and values, by the manual's arithmetic, for data far from the types' limits."""
    f32, is_integer = np.float32, "int" in scheme.code_type
    limits = (ml_dtypes.iinfo if is_integer else ml_dtypes.finfo)(np.dtype(scheme.code_type).type)
    lowest, highest, g = f32(limits.min) + f32(scheme.narrow_range), f32(limits.max), f32(scheme.tensor_scale or 1)
    cube = x.astype(f32).reshape(-1, *(1, 1, *x.shape)[-2:])
    cuts = [
        [slice(i, i + (size or n)) for i in range(0, n, size or n)]
        for n, size in zip(cube.shape, scheme.block, strict=True)
    ]
    codes, values, scales, zero_points = np.empty(cube.shape, scheme.code_type), np.empty_like(cube), [], []
    for place in itertools.product(*cuts):
        block, zero_point = cube[place], f32(scheme.zero_point)
        low, high = min(block.min(), f32(0)), max(block.max(), f32(0))
        has_range = scheme.scale_rule == "range" or (lowest == 0 and not zero_point)
        if has_range:
            scale = (high - low) / ((highest - lowest) * g)
        elif scheme.scale_type == "float8_e8m0fnu":
            scale = f32(2 ** (math.floor(math.log2(max(high, -low))) - math.floor(math.log2(highest))))
        else:
            scale = max(high, -low) / ((highest - zero_point) * g)
        scales.append(np.array(scale).astype(scheme.scale_type))
        step = scales[-1].astype(f32) * g
        if has_range:
            zero_point = np.rint(lowest - low / step)
            zero_points.append(zero_point)
        codes[place] = np.clip(
            np.rint(block / step) + zero_point if is_integer else block / step, lowest, highest
        ).astype(codes.dtype)
        values[place] = (codes[place].astype(f32) - zero_point) * step
    zero_points = np.array(zero_points).astype(scheme.code_type) if zero_points else None
    return codes, np.stack(scales), zero_points, values.reshape(x.shape)


def assert_follows_model(q, x):
    codes, scales, zero_points, values = model(x, q.scheme)
    assert (q.shape, q.codes.tobytes(), q.scales.tobytes()) == (x.shape, pack(codes), scales.tobytes())
    assert q.zero_points is None if zero_points is None else q.zero_points.tobytes() == pack(zero_points)
    assert_same(dequantize(q), values)
    assert_same(dequantize(q, "float6_e3m2fn"), values.astype("float6_e3m2fn"))


@pytest.mark.parametrize(
    ("format", "scheme", "codes", "scales"),
    [
        ("fp8", Scheme("e4m3"), ("float8_e4m3fn", 130, 160), ("float32", 130, 1)),
        ("FP8_block", Scheme("e4m3", (128, 128)), ("float8_e4m3fn", 130, 160), ("float32", 2, 2)),
        ("int8", Scheme(np.int8), ("int8", 130, 160), ("float32", 130, 1)),
        ("int4", Scheme("int4", 32), ("uint8", 130, 80), ("float32", 130, 5)),
        ("mxfp8", Scheme("e4m3", 32, "e8m0"), ("float8_e4m3fn", 130, 160), ("float8_e8m0fnu", 130, 5)),
        ("mxfp4", Scheme("fp4", 32, "e8m0"), ("uint8", 130, 80), ("float8_e8m0fnu", 130, 5)),
        ("nvfp4", Scheme("fp4", 16, "e4m3", tensor_scale=2**-7), ("uint8", 130, 80), ("float8_e4m3fn", 130, 10)),
    ],
)
def test_the_formats(format, scheme, codes, scales):
    x = normal(130, 160)
    x[3, 5] = -21  # 6 x 448 / 128
    q = quantize(x, format)
    assert q.scheme == dataclasses.replace(scheme, scale_rule="least_error")
    assert ((q.codes.dtype, *q.codes.shape), (q.scales.dtype, *q.scales.shape)) == (codes, scales)
    assert_follows_model(quantize(x, scheme), x)


@pytest.mark.parametrize("code_type", ["int8", "uint4", "float6_e2m3fn"])
@pytest.mark.parametrize("block", [(0, 0, 0), (0, 0), 0, (0, 0, 1), (0, 1, 0), 5, 8, (3, 4), (2, 2, 7)])
def test_any_block_of_any_shape(code_type, block, any_pieces):
    for shape in (), (333,), (2, 400), (41, 9), (3, 7, 19), (2, 8, 44), (2, 3, 5, 12):
        x = np.asarray(normal(*shape))
        assert_follows_model(quantize(x, Scheme(code_type, block)), x)


@pytest.mark.parametrize(
    "scheme",
    [
        Scheme("uint4", 16, "f16", zero_point=8),
        Scheme("int8", 16, "bf16", "range"),
        Scheme("int4", 16, narrow_range=True, tensor_scale=np.float32(0.3)),
        Scheme("int16"),
    ],
    ids=repr,
)
def test_the_other_fields(scheme):
    assert_follows_model(quantize(normal(9, 48), scheme), normal(9, 48))


@pytest.mark.parametrize(
    ("rule", "code_type", "scale_type", "scale"),
    [
        ("abs_max", "int4", "e4m3", 1.0),
        ("abs_max_up", "int4", "e4m3", 1.125),
        ("mx", "e4m3", "f32", 2**-6),
        ("signed_peak", "int4", "f32", -7.25 / 8),
    ],
)
def test_the_rules(rule, code_type, scale_type, scale):
    assert float(quantize([7.25, -1], Scheme(code_type, 0, scale_type, rule)).scales[0]) == scale


@pytest.mark.parametrize(
    ("shape", "block", "codes", "scales"),
    [
        ((), 0, (1,), ()),
        ((3, 5), 2, (8,), (3, 3)),
        ((2, 3, 4, 6), (2, 4), (2, 3, 4, 3), (2, 3, 2, 2)),
        ((2, 3, 4, 6), (0, 0, 1), (2, 3, 4, 3), (1, 1, 6)),
        ((0, 6), 0, (0, 3), (0, 1)),
        ((3, 0), 0, (3, 0), (3, 0)),
    ],
)
def test_the_shapes_of_the_arrays(shape, block, codes, scales):
    q = quantize(np.full(shape, 7.0), Scheme("int4", block))
    assert (q.codes.shape, q.scales.shape) == (codes, scales)
    assert_same(dequantize(q), np.full(shape, 7, np.float32))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_both_ways(layout, any_pieces):
    arrange, x = LAYOUTS[layout], normal(12, 64).astype("bfloat16")
    for format in Scheme("fp4", 16, "e4m3", tensor_scale="auto"), Scheme("uint16", (5, 8)), Scheme("uint4", 16):
        q = quantize(arrange(x), format)
        assert_follows_model(q, x)
        zero_points = None if q.zero_points is None else arrange(q.zero_points)
        assert_same(
            dequantize(Quantized(arrange(q.codes), arrange(q.scales), q.shape, q.scheme, zero_points)), dequantize(q)
        )


def weighted_error(q, x, importance):
    return np.sum((dequantize(q).astype(float) - x) ** 2 * importance)


# MXFP8 has two scales to choose from, and weights seldom change which is better.
@pytest.mark.parametrize("format", [format for format in FORMATS if format != "mxfp8"])
def test_importance_lowers_the_weighted_error(format):
    x, importance = normal(64, 256), np.exp(3 * normal(256, seed=1))
    plain = dataclasses.replace(Scheme.named(format), scale_rule="default")
    weighted = quantize(x, format, importance=importance.astype(float).tolist())
    assert weighted_error(weighted, x, importance) < weighted_error(quantize(x, format), x, importance)
    assert weighted_error(quantize(x, format), x, 1) < weighted_error(quantize(x, plain), x, 1)


@pytest.mark.parametrize("block", [8, 0, (2, 8), (0, 0)])
def test_importance_stays_with_its_columns_in_a_batch(block, any_pieces):
    x, importance = normal(3, 4, 352), np.exp(3 * normal(352, seed=1))
    scheme = Scheme("int4", block, scale_rule="least_error")
    height, width = scheme.block[1] or 4, scheme.block[2] or 352
    values = dequantize(quantize(x.T.copy().T, scheme, importance=importance))
    for matrix, row, column in itertools.product(range(3), range(0, 4, height), range(0, 352, width)):
        place = matrix, slice(row, row + height), slice(column, column + width)
        assert_same(values[place], dequantize(quantize(x[place], scheme, importance=importance[place[2]])))


def test_importance_clears_the_spare_bits():
    assert quantize(
        [7, 7, 7], Scheme("int4", narrow_range=True, scale_rule="least_error"), importance=[1, 2, 3]
    ).codes.tolist() == [0x77, 0x07]


def test_a_nan_spoils_one_block_of_nvfp4_and_zeros_none():
    x = normal(4, 32)
    clean = dequantize(quantize(x, "nvfp4"))
    x[0, :2] = np.nan, np.inf
    clean[0, :16] = np.nan
    assert np.array_equal(dequantize(quantize(x, "nvfp4")), clean, equal_nan=True)
    for value in 0, 1e-38, 3e38:
        assert dequantize(quantize(np.full(16, value, np.float32), "nvfp4")) == pytest.approx(value, 0.1, 0)


@pytest.mark.parametrize("format", [*FORMATS, Scheme("uint4", 8, "bf16")])
def test_it_is_pickled(format):
    q = quantize(normal(6, 64), format)
    assert b"dtypebuf._" not in pickle.dumps(q)
    copy = pickle.loads(pickle.dumps(q))
    assert copy.scheme == q.scheme
    assert_same(dequantize(copy), dequantize(q))


def test_it_is_built_from_other_libraries_arrays():
    pairs, exponents = np.uint8([[0x21] * 16, [0xF7] * 16]), np.uint8([128, 126])
    expected = [[1, 2] * 16, [3, -3] * 16]
    assert dequantize(Quantized(pairs, exponents, (2, 32), "mxfp4")).tolist() == expected
    padded = np.float32([[0.5, 1] * 16, [6, -6] * 16]).astype("float4_e2m1fn")
    assert (
        dequantize(Quantized(padded, exponents.view("float8_e8m0fnu")[:, None], [2, 32], "mxfp4")).tolist() == expected
    )
    assert dequantize(Quantized(np.int32([2**20, -3]), np.float32(0.5), (2,), Scheme("int32"))).tolist() == [
        2**19,
        -1.5,
    ]


X, CODES, SCALES = normal(4, 64), np.zeros((4, 64), np.int8), np.ones((4, 2), np.float32)
BY_32 = Scheme("int8", 32)


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (ValueError, "one of fp8, fp8-block", lambda: quantize(X, "int3")),
        (TypeError, "a name or a Scheme", lambda: quantize(X, np.int8)),
        (ValueError, "dequantised only", lambda: quantize(X, Scheme("int32"))),
        (ValueError, "code_type is float32", lambda: Scheme("f32")),
        (ValueError, "scale_type is int8", lambda: Scheme("int8", scale_type="int8")),
        (ValueError, "one of default", lambda: Scheme("int8", scale_rule="best")),
        (ValueError, "block is -1", lambda: Scheme("int8", -1)),
        (ValueError, "one to three", lambda: Scheme("int8", (1, 1, 1, 1))),
        (TypeError, "block is 1.5", lambda: Scheme("int8", 1.5)),
        (ValueError, "tensor_scale is -1", lambda: Scheme("int8", tensor_scale=-1)),
        (ValueError, "too small", lambda: Scheme("int8", tensor_scale=1e-50)),
        (TypeError, "tensor_scale is '2'", lambda: Scheme("int8", tensor_scale="2")),
        (ValueError, "zero_point is 16", lambda: Scheme("uint4", zero_point=16)),
        (ValueError, r"scales has the shape \(2, 4\)", lambda: Quantized(CODES, SCALES.T, X.shape, BY_32)),
        (ValueError, r"codes has the shape \(3, 64\)", lambda: Quantized(CODES[1:], SCALES, X.shape, BY_32)),
        (TypeError, "codes holds uint8", lambda: Quantized(CODES.view("u1"), SCALES, X.shape, BY_32)),
        (TypeError, "scales holds float64", lambda: Quantized(CODES, SCALES.astype(float), X.shape, BY_32)),
        (ValueError, "tensor scale", lambda: Quantized(CODES, SCALES, X.shape, "nvfp4")),
        (
            ValueError,
            "zero_points is missing",
            lambda: dequantize(Quantized(CODES, SCALES, X.shape, Scheme("int8", 32, "f32", "range"))),
        ),
        (TypeError, "must be a Quantized", lambda: dequantize(CODES)),
        (ValueError, r"importance\[0\] is negative", lambda: quantize(X, "int4", importance=-np.ones(64))),
        (
            ValueError,
            "whole blocks",
            lambda: quantize(X.reshape(2, 4, 32), Scheme("int4", (3, 0), "f32", "least_error"), importance=np.ones(32)),
        ),
        (ValueError, "does not search", lambda: quantize(X, BY_32, importance=np.ones(64))),
    ],
)
def test_refusals(error, words, call):
    with pytest.raises(error, match=words):
        call()
