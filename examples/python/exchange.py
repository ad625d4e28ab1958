"""Hands a buffer to numpy and PyTorch and back through DLPack, with no copy."""

import weakref
from ctypes import CFUNCTYPE, Structure, c_char_p, c_uint32, c_void_p, py_object, pythonapi
from typing import Any, Self

from binding import check, dtype_from_name, lib

# A capsule carries the tensor. Whoever takes the tensor renames the capsule, and must call the deleter.
FRESH, USED = b"dltensor_versioned", b"used_dltensor_versioned"
pythonapi.PyCapsule_New.argtypes, pythonapi.PyCapsule_New.restype = [c_void_p, c_char_p, c_void_p], py_object
pythonapi.PyCapsule_GetPointer.argtypes, pythonapi.PyCapsule_GetPointer.restype = [py_object, c_char_p], c_void_p
pythonapi.PyCapsule_IsValid.argtypes = pythonapi.PyCapsule_SetName.argtypes = [py_object, c_char_p]


class ManagedTensor(Structure):
    """The start of DLManagedTensorVersioned."""

    _fields_ = [("version", c_uint32 * 2), ("manager_ctx", c_void_p), ("deleter", CFUNCTYPE(None, c_void_p))]


def release(handle: int | None, capsules: list[object]) -> None:
    # A capsule's own destructor would run while a consumer's refusal is being raised, which ctypes cannot survive.
    for capsule in capsules:
        if pythonapi.PyCapsule_IsValid(capsule, FRESH):
            tensor = pythonapi.PyCapsule_GetPointer(capsule, FRESH)
            pythonapi.PyCapsule_SetName(capsule, USED)
            ManagedTensor.from_address(tensor).deleter(tensor)
    lib.dtb_buffer_free(handle)


class Buffer:
    """Owns a dtb_buffer. numpy.from_dlpack and torch.from_dlpack accept it."""

    def __init__(self, handle: c_void_p) -> None:
        self.handle = handle
        self._capsules: list[object] = []
        weakref.finalize(handle, release, handle.value, self._capsules)  # On the handle, which copy.copy shares.

    @classmethod
    def from_dlpack(cls, array: Any) -> Self:
        capsule, handle = array.__dlpack__(max_version=(1, 1)), c_void_p()
        check(lib.dtb_buffer_from_dlpack(pythonapi.PyCapsule_GetPointer(capsule, FRESH), handle))
        pythonapi.PyCapsule_SetName(capsule, USED)
        return cls(handle)

    def to(self, dtype: str) -> Self:
        handle = c_void_p()
        check(lib.dtb_buffer_cast(self.handle, dtype_from_name(dtype), None, None, handle))
        return type(self)(handle)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0  # kDLCPU

    def __dlpack__(
        self, *, stream: None = None, max_version: Any = None, dl_device: Any = None, copy: bool | None = None
    ) -> Any:
        if not max_version or max_version[0] < 1 or copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("a Buffer is shared only through DLPack 1.x, on the CPU, and without a copy")
        tensor = c_void_p()
        check(lib.dtb_buffer_to_dlpack(self.handle, tensor))
        capsule = pythonapi.PyCapsule_New(tensor, FRESH, None)
        self._capsules[:] = [capsule, *(other for other in self._capsules if pythonapi.PyCapsule_IsValid(other, FRESH))]
        return capsule


def main() -> None:
    import numpy as np
    import torch

    array = np.array([[1.0, 3.14159265], [-0.1, 70000.0]])
    tensor = torch.from_dlpack(Buffer.from_dlpack(array.T).to("bfloat16"))
    print(tensor.dtype, tensor.tolist())

    widened = Buffer.from_dlpack(tensor).to("float32")
    for_numpy, for_torch = np.from_dlpack(widened), torch.from_dlpack(widened)
    for_torch[0, 0] = 42  # They share the buffer's memory, so numpy sees this.
    print(for_numpy.dtype, for_numpy.tolist())


if __name__ == "__main__":
    main()
