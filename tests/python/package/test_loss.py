import dataclasses

import gguf
import numpy as np
import pytest
from dtypebuf import Loss, Scheme, dequantize, ggml, loss, quantize
from samples import FORMATS, LAYOUTS, normal

X = normal(9, 128)


def assert_reports(report, source, result):
    source, result = source.astype(np.float64), result.astype(np.float64)
    errors = result - source
    assert (report.count, report.inexact) == (source.size, np.count_nonzero(errors))
    assert report.zeroed == np.count_nonzero(source[result == 0])
    assert report.max_error == pytest.approx(np.abs(errors).max())
    assert report.relative_error == pytest.approx(np.linalg.norm(errors) / np.linalg.norm(source), 1e-5)


@pytest.mark.parametrize("layout", ["row-major", "column-major", "swapped"])
@pytest.mark.parametrize("dtype", ["bfloat16", "float4_e2m1fn", np.int8])
def test_a_cast(dtype, layout, any_pieces):
    assert_reports(loss(LAYOUTS[layout](X), dtype), X, X.astype(dtype))


def test_an_odd_count_of_a_packed_type():
    source = np.int8([1, 5, 7]).astype("int4")
    assert_reports(loss(source, "fp4"), source, np.array([1, 4, 6]))


@pytest.mark.parametrize("format", [*FORMATS, Scheme("uint4", 5)])
def test_a_scheme(format, any_pieces):
    assert_reports(loss(X, format), X, dequantize(quantize(X, format)))


@pytest.mark.parametrize("kind", ["Q4_0", "Q8_0", "BF16"])
def test_ggml_blocks(kind, any_pieces):
    number = gguf.GGMLQuantizationType[kind]
    for spelling in kind, number:
        assert_reports(loss(X, spelling), X, gguf.dequantize(gguf.quantize(X, number), number))


def test_a_name_is_a_format_before_it_is_a_ggml_type():
    x, number = X[:8].reshape(4, 256), gguf.GGMLQuantizationType.MXFP4
    assert_reports(loss(x, "MXFP4"), x, dequantize(quantize(x, "mxfp4")))
    assert_reports(loss(x, number), x, gguf.dequantize(ggml.quantize(x, number), number))


def test_special_values_and_sums():
    report = loss([np.nan, np.inf, -np.inf, 1e5, 1e-10, 2049], "f16")
    assert dataclasses.astuple(report) == pytest.approx((6, 3, 1, 1, 1, 2, 1, 1, 2049**2))
    assert dataclasses.astuple(report + report) == pytest.approx((12, 6, 2, 2, 2, 4, 1, 2, 2 * 2049**2))
    assert loss([], "int4") == Loss() and Loss().relative_error == 0


def test_refusals():
    with pytest.raises(ValueError, match='"int3"'):
        loss(X, "int3")
    with pytest.raises(ValueError, match="whole blocks of Q8_0"):
        loss(X.reshape(-1, 16), "Q8_0")


def test_values_whose_squares_are_beyond_f64():
    assert loss(np.float64([1e-200]), "f16").relative_error == 1
    assert loss(np.float64([1e200]), np.int32).relative_error == 1
    assert loss(np.float64([1e200]), np.float64).relative_error == 0
