"""The library's calls on numpy arrays. An array of a packed type has a byte for each element, as in ml_dtypes."""

import ctypes
import os
from ctypes import c_size_t
from pathlib import Path

import ml_dtypes
import numpy as np

PROGRAMS = Path(os.environ["DTYPEBUF_PROGRAMS"])
C = ctypes.CDLL(PROGRAMS / "libdtypebuf.so.1")
C.dtb_dtype_name.restype = C.dtb_last_error.restype = ctypes.c_char_p
NAMES = {number: C.dtb_dtype_name(number).decode() for number in range(256) if C.dtb_dtype_bits(number)}
NUMBERS = {name: number for number, name in NAMES.items()}
DTYPES = {name: np.dtype(getattr(ml_dtypes, name, name)) for name in NUMBERS}


def number(dtype):
    return NUMBERS[np.dtype(dtype).name]


def bit_count(dtype):
    return C.dtb_dtype_bits(number(dtype))


def bits(array):
    return array.view(f"u{array.itemsize}")


def from_bits(codes, dtype):
    return codes.astype(f"u{dtype.itemsize}").view(dtype)


def pack(array):
    """The bytes of the elements."""
    flat = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    if bit_count(array.dtype) >= 8:
        return flat
    return np.packbits(np.unpackbits(flat[:, None], 1, bit_count(array.dtype), "little"), bitorder="little")


def unpack(packed, dtype, shape):
    if bit_count(dtype) < 8:
        stream = np.unpackbits(packed, count=np.prod(shape) * bit_count(dtype), bitorder="little")
        packed = np.packbits(stream.reshape(-1, bit_count(dtype)), 1, "little")
    return packed.view(dtype).reshape(shape)


def room(dtype, count):
    return np.full((count * bit_count(dtype) + 7) // 8, 0xA5, np.uint8)


def call(function, *arguments):
    status = function(*(argument.ctypes if isinstance(argument, np.ndarray) else argument for argument in arguments))
    assert status == 0, C.dtb_last_error()


def convert_to_bytes(values, dtype):
    result = room(dtype, values.size)
    call(C.dtb_convert, pack(values), number(values.dtype), c_size_t(values.size), result, number(dtype), None)
    return result


def convert(values, dtype):
    return unpack(convert_to_bytes(values, dtype), dtype, values.shape)
