import gguf
import numpy as np
import pytest
from dtypebuf import ggml
from gguf import GGMLQuantizationType as Type
from samples import LAYOUTS, assert_same, normal

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
BY_REFERENCE = ["Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0"]
SEARCHED = ["Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "IQ4_NL", "IQ4_XS", "MXFP4", "NVFP4"]
X = normal(2, 3, 512)


@pytest.mark.parametrize("name", [*BY_REFERENCE, "F32", "F16", "BF16"])
def test_writing_equals_the_gguf_package(name, any_pieces):
    expected = gguf.quantize(X, Type[name])
    for spelling in name, name.lower(), Type[name]:
        assert_same(ggml.quantize(X, spelling), expected.view(np.uint8))
    for blocks in expected, expected.view(np.uint8):
        assert_same(ggml.dequantize(blocks, name), gguf.dequantize(expected, Type[name]))


@pytest.mark.parametrize("name", [*BY_REFERENCE, *SEARCHED, "TQ1_0", "TQ2_0"])
def test_reading_equals_the_gguf_package(name, any_pieces):
    # Without the top bit of a byte, most scales are finite and none is e8m0's or e4m3's NaN.
    blocks = np.random.default_rng(0).integers(0, 256, gguf.quant_shape_to_byte_shape(X.shape, Type[name]), np.uint8)
    blocks[0] &= 0x7B
    expected = gguf.dequantize(blocks, Type[name])
    assert np.array_equal(ggml.dequantize(blocks, name), expected, equal_nan=True)
    assert np.array_equal(ggml.dequantize(blocks, name, "f16"), expected.astype(np.float16), equal_nan=True)


@pytest.mark.parametrize("name", [*SEARCHED, "Q4_0"])
def test_the_gguf_package_reads_searched_blocks_and_importance_helps(name, any_pieces):
    importance = np.exp(2 * normal(512, seed=1))
    blocks = ggml.quantize(X, name), ggml.quantize(X, name, importance=importance)
    plain, weighted = ((gguf.dequantize(stored, Type[name]) - X) ** 2 for stored in blocks)
    # Even steps of b bits over four standard deviations leave a mean square of (4 / 2^b)^2 / 12.
    bits = int(next(letter for letter in name if letter.isdigit()))
    assert plain.mean() < 3 * (4 / 2**bits) ** 2 / 12
    assert np.sum(weighted * importance) < np.sum(plain * importance)
    halves = [ggml.quantize(X[..., at : at + 256], name, importance=importance[at : at + 256]) for at in (0, 256)]
    assert_same(blocks[1], np.concatenate(halves, -1))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_both_ways(layout, any_pieces):
    blocks = gguf.quantize(X.astype(np.float16), Type.Q4_0)
    assert_same(ggml.quantize(LAYOUTS[layout](X.astype(np.float16)), "Q4_0"), blocks)
    assert_same(ggml.dequantize(LAYOUTS[layout](blocks), "Q4_0"), gguf.dequantize(blocks, Type.Q4_0))


def test_no_elements():
    for shape, in_bytes in ((0, 64), (0, 68)), ((3, 0), (3, 0)):
        assert_same(ggml.quantize(np.empty(shape), "Q8_0"), np.empty(in_bytes, np.uint8))
        assert_same(ggml.dequantize(np.empty(in_bytes, np.uint8), "Q8_0"), np.empty(shape, np.float32))


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (ValueError, "'Q4_K_M', but must be one of .*Q4_K", lambda: ggml.quantize(X, "Q4_K_M")),
        (ValueError, "IQ2_XXS .* lacks", lambda: ggml.dequantize(X, Type.IQ2_XXS)),
        (ValueError, "TQ1_0", lambda: ggml.quantize(X, "TQ1_0")),
        (TypeError, "type is None", lambda: ggml.quantize(X, None)),
        (ValueError, "Q8_0: 32 elements each", lambda: ggml.quantize(np.zeros((2, 48)), "Q8_0")),
        (ValueError, r"shape is \(\)", lambda: ggml.quantize(1.0, "Q8_0")),
        (ValueError, "Q8_0: 34 bytes each", lambda: ggml.dequantize(np.zeros((2, 17), np.uint8), "Q8_0")),
        (TypeError, "holds float32", lambda: ggml.dequantize(np.zeros(34, np.float32), "Q8_0")),
        (ValueError, r"must be \(512,\)", lambda: ggml.quantize(X, "Q4_K", importance=np.ones(256))),
    ],
)
def test_refusals(error, words, call):
    with pytest.raises(error, match=words):
        call()
