"""Python's DLPack protocol over the C calls, so that numpy, PyTorch and ONNX Runtime can test them."""

import weakref
from ctypes import CFUNCTYPE, Structure, c_char_p, c_uint32, c_uint64, c_void_p, py_object, pythonapi
from typing import Any, Self

import numpy as np
from binding import Error, check, dtype_from_name, lib

# A capsule carries the tensor. Whoever takes the tensor renames the capsule, and must call the deleter.
FRESH, USED = b"dltensor_versioned", b"used_dltensor_versioned"
FRESH_UNVERSIONED, USED_UNVERSIONED = b"dltensor", b"used_dltensor"
FLAG_IS_COPIED = 2
pythonapi.PyCapsule_New.argtypes, pythonapi.PyCapsule_New.restype = [c_void_p, c_void_p, c_void_p], py_object
pythonapi.PyCapsule_GetPointer.argtypes, pythonapi.PyCapsule_GetPointer.restype = [py_object, c_char_p], c_void_p
pythonapi.PyCapsule_IsValid.argtypes = pythonapi.PyCapsule_SetName.argtypes = [py_object, c_char_p]
pythonapi.PyCapsule_GetName.argtypes = pythonapi.PyCapsule_GetDestructor.argtypes = [py_object]
pythonapi.PyCapsule_GetName.restype = pythonapi.PyCapsule_GetDestructor.restype = c_void_p


class ManagedTensor(Structure):
    """The start of DLManagedTensorVersioned."""

    _fields_ = [
        ("version", c_uint32 * 2),
        ("manager_ctx", c_void_p),
        ("deleter", CFUNCTYPE(None, c_void_p)),
        ("flags", c_uint64),
    ]


def new_capsule(tensor: c_void_p, is_versioned: bool) -> Any:
    """A capsule that calls the tensor's deleter when it goes, unless a consumer has taken the tensor.

    Its destructor may run while a consumer's refusal is being raised, which a ctypes callback cannot survive.
    The protocol fixes what the destructor does, so numpy's native one serves for any tensor.
    """
    model = np.empty(0).__dlpack__(max_version=(1, 0) if is_versioned else None)
    return pythonapi.PyCapsule_New(tensor, pythonapi.PyCapsule_GetName(model), pythonapi.PyCapsule_GetDestructor(model))


def capsule_of(array: Any) -> Any:
    try:
        return array.__dlpack__(max_version=(1, 1))
    except TypeError:  # The producer is older than that keyword.
        return array.__dlpack__()


class Buffer:
    """Owns a dtb_buffer. The from_dlpack of numpy, PyTorch and ONNX Runtime accept it."""

    def __init__(self, handle: c_void_p) -> None:
        self.handle = handle
        weakref.finalize(handle, lib.dtb_buffer_free, handle.value)  # On the handle, which copy.copy shares.

    @classmethod
    def from_dlpack(cls, array: Any) -> Self:
        """Takes an object that has __dlpack__, or a capsule."""
        capsule, handle = capsule_of(array) if hasattr(array, "__dlpack__") else array, c_void_p()
        for fresh, used, take in [
            (FRESH, USED, lib.dtb_buffer_from_dlpack),
            (FRESH_UNVERSIONED, USED_UNVERSIONED, lib.dtb_buffer_from_dlpack_unversioned),
        ]:
            if pythonapi.PyCapsule_IsValid(capsule, fresh):
                check(take(pythonapi.PyCapsule_GetPointer(capsule, fresh), handle))
                pythonapi.PyCapsule_SetName(capsule, used)
                return cls(handle)
        raise TypeError(f"{capsule!r} has no __dlpack__, and is not an unused DLPack capsule")

    def to(self, dtype: str) -> Self:
        return self._cast(dtype_from_name(dtype))

    def _cast(self, dtype: int) -> Self:
        handle = c_void_p()
        check(lib.dtb_buffer_cast(self.handle, dtype, None, None, handle))
        return type(self)(handle)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0  # kDLCPU

    def __dlpack__(
        self, *, stream: None = None, max_version: Any = None, dl_device: Any = None, copy: bool | None = None
    ) -> Any:
        if dl_device not in (None, self.__dlpack_device__()):
            raise BufferError(f"dl_device is {dl_device}, but a Buffer is on the CPU")
        source = self._cast(lib.dtb_buffer_dtype(self.handle)) if copy else self
        is_versioned = max_version is not None and max_version[0] >= 1
        export, tensor = lib.dtb_buffer_to_dlpack if is_versioned else lib.dtb_buffer_to_dlpack_unversioned, c_void_p()
        try:
            check(export(source.handle, tensor))
        except Error as refusal:
            raise BufferError(refusal) from None
        if copy and is_versioned:
            ManagedTensor.from_address(tensor.value or 0).flags |= FLAG_IS_COPIED
        return new_capsule(tensor, is_versioned)
