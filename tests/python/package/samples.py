"""Arrays for the tests."""

import ml_dtypes
import numpy as np

SMALL_FLOATS = ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"]
PACKED_FLOATS = ["float4_e2m1fn", "float6_e2m3fn", "float6_e3m2fn"]
FORMATS = ["fp8", "fp8-block", "int8", "int4", "mxfp8", "mxfp4", "nvfp4"]


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def every_value(name):
    dtype = np.dtype(name)
    bits = (ml_dtypes.iinfo if "int" in name else ml_dtypes.finfo)(dtype.type).bits
    return np.arange(1 << bits, dtype=f"u{dtype.itemsize}").view(dtype)


def around_every_tie():
    """Each bf16 and f16, the ties between neighbours, and the f32 on both sides of all those."""
    bits = [every_value(name).astype(np.float32).view(np.uint32) for name in ("bfloat16", "float16")]
    centres = np.concatenate([*bits, bits[0] + 0x8000, bits[1] + 0x1000])
    values = np.concatenate([centres - 1, centres, centres + 1]).view(np.float32)
    return values[~np.isnan(values)]


def in_records(array, order="="):
    records = np.zeros(array.shape, [("flag", "u1"), ("value", array.dtype.newbyteorder(order))])
    records["value"] = array.byteswap().view(array.dtype.newbyteorder(order)) if order == "S" else array
    return records["value"]


def spaced(array):
    wide = np.zeros([2 * length + 1 for length in array.shape], array.dtype)
    view = wide[(*[slice(1, None, 2)] * array.ndim, ...)]
    view[...] = array
    return view


def unaligned(array):
    return np.ndarray(array.shape, array.dtype, bytearray(b"\0" + array.tobytes()), offset=1)


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


# Each gives a new array with the same values.
WRITABLE_LAYOUTS = {
    "row-major": lambda array: array.copy(),
    "column-major": lambda array: array.copy("F"),
    "reversed": lambda array: np.flip(np.flip(array).copy()),
    "spaced": spaced,
    "unaligned": unaligned,
    # In ml_dtypes 0.5, byteswap leaves its types as they are.
    "swapped": lambda array: array.view(f"u{array.itemsize}").byteswap().view(array.dtype.newbyteorder()),
    "in records": in_records,
    "in swapped records": lambda array: in_records(array, "S") if array.dtype.isbuiltin == 1 else in_records(array),
}
LAYOUTS = WRITABLE_LAYOUTS | {"read-only": read_only, "read-only and spaced": lambda array: read_only(array.T).T}


def native(array):
    return array if array.dtype.isnative else LAYOUTS["swapped"](array)


def assert_same(array, expected):
    assert (type(array), array.shape, array.dtype) == (np.ndarray, expected.shape, expected.dtype)
    assert array.tobytes() == expected.tobytes()


def pack(array):
    """The bytes of an array of any of ml_dtypes' types, with no spare bits between elements."""
    bits = 4 if "4_" in array.dtype.name[:7] or "int4" in array.dtype.name else 6 if "float6" in array.dtype.name else 8
    stream = np.unpackbits(np.frombuffer(array.tobytes(), np.uint8)[:, None], 1, bits, "little")
    return np.packbits(stream, bitorder="little").tobytes()
