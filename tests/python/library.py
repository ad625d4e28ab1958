"""The library's calls on numpy arrays. An array of a packed type has a byte for each element, as in ml_dtypes."""

import ctypes
import os
from ctypes import byref, c_size_t, c_uint32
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
    """The bytes of the elements, or None for no array."""
    if array is None:
        return None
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


SCALE_DEFAULT, SCALE_ABS_MAX, SCALE_ABS_MAX_UP, SCALE_MX, SCALE_RANGE, SCALE_SIGNED_PEAK = range(6)
ROUND_NEAREST_AWAY = 2


class Options(ctypes.Structure):
    _fields_ = [("struct_size", c_size_t), ("rounding", c_uint32), ("others", c_uint32 * 9)]


class Scheme(ctypes.Structure):
    _fields_ = [
        ("struct_size", c_size_t),
        ("block", c_size_t * 3),
        *((name, c_uint32) for name in ("code_type", "scale_type", "scale_rule")),
        ("tensor_scale", ctypes.c_float),
        ("zero_point", ctypes.c_int32),
        ("narrow_range", c_uint32),
    ]

    def __init__(self, block, code_type, scale_type=np.float32, rule=SCALE_DEFAULT, tensor_scale=0, **fields):
        types = number(code_type), number(scale_type)
        super().__init__(ctypes.sizeof(self), block, *types, rule, tensor_scale, **fields)
        self.code_dtype, self.scale_dtype = np.dtype(code_type), np.dtype(scale_type)

    def scale_count(self, shape):
        count = c_size_t()
        call(C.dtb_scheme_scale_count, byref(self), *axes(shape), byref(count))
        return count.value

    def quantize(self, values):
        """The codes, the scales, and the zero points or None. The last two have one axis."""
        count = self.scale_count(values.shape)
        codes, scales = room(self.code_dtype, values.size), np.empty(count, self.scale_dtype)
        zero_points = room(self.code_dtype, count) if self.scale_rule == SCALE_RANGE else None
        source = pack(values), number(values.dtype), *axes(values.shape)
        call(C.dtb_quantize, *source, byref(self), codes, scales, zero_points, None, None)
        if zero_points is not None:
            zero_points = unpack(zero_points, self.code_dtype, count)
        return unpack(codes, self.code_dtype, values.shape), scales, zero_points

    def quantize_to_bytes(self, values, scales, zero_points, rounding=0):
        """With the caller's scales."""
        codes, options = room(self.code_dtype, values.size), Options(ctypes.sizeof(Options), rounding)
        source, given = (pack(values), number(values.dtype), *axes(values.shape)), map(pack, (scales, zero_points))
        call(C.dtb_quantize_with_scales, *source, byref(self), codes, *given, byref(options), None)
        return codes

    def dequantize(self, codes, scales, zero_points=None):
        values, arrays = np.empty(codes.shape, np.float32), map(pack, (codes, scales, zero_points))
        call(C.dtb_dequantize, *arrays, byref(self), *axes(codes.shape), values, number(np.float32), None)
        return values


class Plan:
    """A scheme on whole matrices of f32. The stored arrays are bytes, with their own strides."""

    def __init__(self, scheme, columns, code_stride, zero_point_stride):
        options = np.array([56, 0, code_stride, 0, zero_point_stride, 0, 0], np.uint64)
        self.handle, self.columns = ctypes.c_void_p(), columns
        call(C.dtb_plan_new_scaled, number(np.float32), byref(scheme), c_size_t(columns), options, byref(self.handle))

    def __del__(self):
        C.dtb_plan_free(self.handle)

    def encode(self, values, *stored):
        call(C.dtb_plan_encode, self.handle, values, c_size_t(0), *stored, self.window(len(values)))

    def decode(self, rows, *stored):
        values = np.empty((rows, self.columns), np.float32)
        call(C.dtb_plan_decode, self.handle, *stored, values, c_size_t(0), self.window(rows))
        return values

    def window(self, rows):
        return np.array([0, rows, 0, self.columns], np.uintp)


def axes(shape):
    return np.array(shape, np.uintp), c_size_t(len(shape))
