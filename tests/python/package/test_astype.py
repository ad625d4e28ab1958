import ml_dtypes
import numpy as np
import pytest
from dtypebuf import astype
from samples import (
    LAYOUTS,
    PACKED_FLOATS,
    SMALL_FLOATS,
    WRITABLE_LAYOUTS,
    around_every_tie,
    assert_same,
    every_value,
    native,
    normal,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
NARROW = ["float16", *SMALL_FLOATS, *PACKED_FLOATS]
PLAIN = ["bool", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)), "float32", "float64"]


@pytest.mark.parametrize("name", NARROW)
def test_narrowing_equals_ml_dtypes(name):
    values = around_every_tie()
    # It is too long for the short way, and a part of it is not.
    for part in values, values[::61].copy():
        assert_same(astype(part, name), part.astype(name))


@pytest.mark.parametrize("name", [*NARROW, "float8_e8m0fnu", "int4", "uint4"])
def test_widening_equals_ml_dtypes(name, any_pieces):
    values = every_value(name)
    result, expected = astype(values, np.float32), values.astype(np.float32)
    assert np.array_equal(np.isnan(result), np.isnan(expected))
    assert_same(result[~np.isnan(result)], expected[~np.isnan(expected)])


@pytest.mark.parametrize("source", [*PLAIN, *NARROW, "int4", "uint4"])
def test_every_pair_holds_small_integers(source):
    values = np.array([0, 1, 2, 3, 4, 6, 1], np.float32).astype(source)
    for target in [*PLAIN, *NARROW, "int4", "uint4"]:
        for _ in "the first call", "one that knows the types":
            assert_same(astype(values, target), values.astype(np.float32).astype(target))


def test_negative_int4_is_stored_as_ml_dtypes_stores_it():
    assert_same(astype(np.arange(-8, 8), "int4"), np.arange(-8, 8).astype("int4"))
    assert astype(np.arange(-8, 8, dtype=np.int8).view("int4"), int).tolist() == list(range(-8, 8))


def test_float64_is_rounded_once():
    assert astype([1 + 2**-8 + 2**-40], "bf16").view(np.uint16) == 0x3F81


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("source", ["float64", "float32", "bfloat16", "float8_e5m2", "float4_e2m1fn", "float6_e3m2fn"])
def test_any_layout_is_read_and_left_alone(source, layout, any_pieces):
    values = normal(5, 7, 11).astype(source)
    array = LAYOUTS[layout](values)
    for target in "float32", "float4_e2m1fn", "float6_e2m3fn":
        result = astype(array, target)
        assert_same(result, values.astype(np.float32).astype(target))
        assert result.flags.c_contiguous and result.flags.writeable and not np.shares_memory(result, array)
    assert native(array).tobytes() == values.tobytes()


@pytest.mark.parametrize("layout", WRITABLE_LAYOUTS)
@pytest.mark.parametrize("target", ["float64", "float16", "float6_e2m3fn"])
def test_out_may_have_any_layout(target, layout, any_pieces):
    values, out = normal(5, 7, 11), WRITABLE_LAYOUTS[layout](np.zeros((5, 7, 11), target))
    assert astype(values.T.copy().T, target, out=out) is out
    assert native(out).tobytes() == values.astype(target).tobytes()


def test_out_leaves_its_neighbours_alone():
    cache = np.full((2, 3, 2), 9, np.float16)
    astype([[1, 2], [3, 4]], "f16", out=cache[:, 1])
    assert cache.tolist() == [[[9, 9], [1, 2], [9, 9]], [[9, 9], [3, 4], [9, 9]]]


def test_out_may_overlap_the_input(any_pieces):
    values = np.arange(1000.0)
    assert astype(values[::-1], float, out=values).tolist() == list(range(999, -1, -1))
    assert astype(values, np.int64, out=values.view(np.int64)).tolist() == list(range(999, -1, -1))


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1, 1)])
@pytest.mark.parametrize("target", ["bfloat16", "float4_e2m1fn"])
def test_one_element_and_none(shape, target, any_pieces):
    assert_same(astype(np.full(shape, 1.5), target), np.full(shape, 1.5, target))
    assert_same(astype(np.full(shape, 1.5, target), ">f4"), np.full(shape, 1.5, ">f4"))


def test_broadcasts_scalars_lists_and_subclasses(tmp_path):
    assert_same(astype(np.broadcast_to(np.float32([1, 2]), (3, 2)), "f16"), np.float16([[1, 2]] * 3))
    assert_same(astype(np.float32(2), "f16"), np.array(2, np.float16))
    assert_same(astype([[1, 2.5]], "f16"), np.float16([[1, 2.5]]))
    np.float32([1, 2]).tofile(tmp_path / "file")
    assert_same(astype(np.memmap(tmp_path / "file", np.float32, "r"), "f16"), np.float16([1, 2]))


@pytest.mark.parametrize(
    ("spellings", "expected"),
    [
        (["f16", "float16", " FP16 ", "half", "f2", "<f2", "e", np.float16, np.dtype("f2")], "float16"),
        (["bf16", "torch.bfloat16", ml_dtypes.bfloat16, np.dtype("bfloat16")], "bfloat16"),
        (["f64", "double", "f8", float], "float64"),
        ([">f2", np.dtype(">f2")], ">f2"),
    ],
)
def test_spellings(spellings, expected):
    for spelling in spellings * 2:
        assert_same(astype(np.float32([1, 3]), spelling), np.array([1, 3], expected))


def test_saturation():
    mask = np.float32([-3e38, -np.inf, 1])
    assert astype(mask, "f16").tolist() == [-np.inf, -np.inf, 1]
    assert astype(mask, "f16", saturate=True).tolist() == [-65504, -65504, 1]
    assert astype(mask, "f16", saturate="finite").tolist() == [-65504, -np.inf, 1]
    assert astype([300, -1], "uint8", saturate=True).tolist() == [255, 0]


@pytest.mark.parametrize(
    ("rounding", "expected"),
    [
        (None, [2, -2, 3]),
        ("toward_zero", [2, -2, 3]),
        ("nearest_even", [2, -2, 4]),
        ("nearest_away", [3, -3, 4]),
        ("up", [3, -2, 4]),
        ("down", [2, -3, 3]),
    ],
)
def test_rounding(rounding, expected):
    assert astype(np.array([2.5, -2.5, 3.75]), "int8", rounding=rounding).tolist() == expected


def draws(seed, first_index, count):
    """By the manual's formula."""

    def mix(z):
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        return z ^ z >> 31

    for n in range(first_index, first_index + count):
        key = mix((mix((seed + 0x9E3779B97F4A7C15) % 2**64) + (n >> 32)) % 2**64)
        x = (n * 0x9E3779B9 + key) % 2**32
        x = (x ^ x >> 16) * 0x21F0AAAD % 2**32
        yield (x ^ x >> 15 ^ key >> 32) * 0x735A2D97 % 2**32 >> 1


@pytest.mark.parametrize("layout", ["row-major", "column-major"])
@pytest.mark.parametrize("target", ["int8", "int4"])
def test_stochastic_draws_go_by_row_major_position(target, layout, any_pieces):
    values, seed, first_index = LAYOUTS[layout](np.full((21, 31), 2.25)), 2**63 + 5, 2**32 - 100
    result = astype(values, target, rounding="stochastic", seed=seed, first_index=first_index)
    assert result.astype(int).ravel().tolist() == [2 + (draw < 2**29) for draw in draws(seed, first_index, values.size)]


class Foreign:
    """Has DLPack's protocol and nothing else."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class OldForeign(Foreign):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


@pytest.mark.parametrize("kind", [Foreign, OldForeign])
@pytest.mark.parametrize("layout", ["row-major", "column-major", "reversed", "spaced"])
def test_dlpack_gives_numpy(kind, layout, any_pieces):
    for values in normal(9, 40), normal(0, 3), np.array(2.5):
        assert_same(astype(kind(np.asarray(LAYOUTS[layout](values))), "bf16"), values.astype("bfloat16"))
    out = Foreign(np.zeros(2, np.float16))
    assert astype([1, 2], "f16", out=out).array.tolist() == [1, 2]


X = np.zeros(4, np.float32)


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (ValueError, '"float9", which is not a dtype', lambda: astype(X, "float9")),
        (ValueError, "float32 in numpy but float4_e2m1fn", lambda: astype(X, "f4")),
        (ValueError, "int64 in numpy but int8", lambda: astype(X, "i8")),
        (ValueError, "float64 in numpy but float32", lambda: astype(X, "float")),
        (ValueError, "utf8", lambda: astype(X, "str")),
        (TypeError, "dtype is None", lambda: astype(X, None)),
        (TypeError, "unhashable", lambda: astype(X, [])),
        (TypeError, "complex64 is not", lambda: astype(X, np.complex64)),
        (TypeError, "complex128 is not", lambda: astype([1j], "f16")),
        (TypeError, "float8_e4m3 is not", lambda: astype(X, ml_dtypes.float8_e4m3)),
        (TypeError, "float8_e4m3 is not", lambda: astype(X.astype(ml_dtypes.float8_e4m3), "f32")),
        (TypeError, "str is not", lambda: astype(["1"], "f16")),
        (TypeError, "object is not", lambda: astype(None, "f16")),
        (TypeError, "masked", lambda: astype(np.ma.masked_equal(X, 0), "f16")),
        (TypeError, "code 5 with 64 bits", lambda: astype(Foreign(np.zeros(2, np.complex64)), "f16")),
        (TypeError, "does not lend", lambda: astype(Foreign(X.astype(">f4")), "f16")),
        (ValueError, "one of nearest_even", lambda: astype(X[:0], "f16", rounding="nearest")),
        (ValueError, "saturate is 'yes'", lambda: astype(X, "f16", saturate="yes")),
        (ValueError, "seed is -1", lambda: astype(X, "f16", rounding="stochastic", seed=-1)),
        (TypeError, "first_index is 1.5", lambda: astype(X, "f16", rounding="stochastic", first_index=1.5)),
        (ValueError, "threads is 0", lambda: astype(X, "f16", threads=0)),
        (TypeError, "out is a list", lambda: astype(X, "f64", out=[0.0] * 4)),
        (TypeError, "out holds float64", lambda: astype(X, "f16", out=np.zeros(4))),
        (ValueError, r"shape \(2, 2\)", lambda: astype(X, "f64", out=np.zeros((2, 2)))),
        (ValueError, "read-only", lambda: astype(X, "f32", out=LAYOUTS["read-only"](X))),
        (ValueError, "broadcast", lambda: astype(X, "f32", out=np.lib.stride_tricks.as_strided(X.copy(), (4,), (0,)))),
        (MemoryError, "allocate", lambda: astype(np.broadcast_to(X, (2**56, 4)), "f32")),
    ],
)
def test_refusals(error, words, call):
    with pytest.raises(error, match=words):
        call()
