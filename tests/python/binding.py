"""The part of dtypebuf.h that the tests of ggml's blocks and of DLPack use, through ctypes."""

import ctypes
from ctypes import POINTER, c_char_p, c_size_t, c_uint32, c_void_p


class Error(Exception):
    """A call failed. The text is the library's."""


lib = ctypes.CDLL("libdtypebuf.so.1")
lib.dtb_last_error.restype = c_char_p
lib.dtb_dtype_from_name.argtypes = [c_char_p, POINTER(c_uint32)]
lib.dtb_ggml_dequantize.argtypes = [c_void_p, c_uint32, c_size_t, c_void_p, c_uint32, c_void_p]
lib.dtb_buffer_cast.argtypes = [c_void_p, c_uint32, c_void_p, c_void_p, POINTER(c_void_p)]
lib.dtb_buffer_from_dlpack.argtypes = lib.dtb_buffer_to_dlpack.argtypes = [c_void_p, POINTER(c_void_p)]
lib.dtb_buffer_from_dlpack_unversioned.argtypes = [c_void_p, POINTER(c_void_p)]
lib.dtb_buffer_to_dlpack_unversioned.argtypes = [c_void_p, POINTER(c_void_p)]
lib.dtb_buffer_dtype.argtypes = [c_void_p]
lib.dtb_buffer_free.argtypes, lib.dtb_buffer_free.restype = [c_void_p], None


def check(status: int) -> None:
    if status != 0:
        raise Error(lib.dtb_last_error().decode())


def dtype_from_name(name: str) -> int:
    dtype = c_uint32()
    check(lib.dtb_dtype_from_name(name.encode(), dtype))
    return dtype.value
