"""Reaching the elements of other libraries' arrays, and making new arrays."""

import sys
from typing import Any

import numpy as np

from . import _native
from ._dtypes import element_type, numpy_dtype
from ._elements import Elements, Shape

# PyTorch keeps fp4 in pairs, along the last axis.
FP4, FP4_PAIR = "float4_e2m1fn", "float4_e2m1fn_x2"


def is_tensor(array: Any) -> bool:
    # Whoever has a tensor has imported PyTorch.
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(array, torch.Tensor)


def elements_of(array: Any) -> Elements:
    if is_tensor(array):
        return _of_tensor(array)
    if hasattr(array, "__dlpack__") and not isinstance(array, np.ndarray):
        return _of_dlpack(array)
    masked = sys.modules.get("numpy.ma")
    if masked and isinstance(array, masked.MaskedArray):
        raise TypeError("a masked array would lose its mask: pass its filled()")
    items = np.asarray(array)
    return Elements(items, element_type(items.dtype))


def _of_tensor(tensor: Any) -> Elements:
    torch, type = sys.modules["torch"], element_type(tensor.dtype)
    if tensor.device.type != "cpu":
        raise TypeError(f"the tensor is on {tensor.device}, but must be on the CPU")
    if tensor.layout != torch.strided or tensor.is_nested:
        raise TypeError("the tensor is sparse or nested, but must be dense")
    try:
        items = as_integers(tensor).numpy()
    except RuntimeError as error:
        raise TypeError(f"the tensor does not lend its memory: {error}") from None
    if type.name != FP4:
        return Elements(items, type)
    *outer, pairs = items.shape or (1,)
    return Elements(items, type, (*outer, 2 * pairs))


def _capsule(array: Any) -> object:
    try:
        return array.__dlpack__(max_version=(1, 1))
    except TypeError:  # It is older than that keyword.
        return array.__dlpack__()


def _of_dlpack(array: Any) -> Elements:
    try:
        imported = _native.Imported(_capsule(array))
    except BufferError as error:
        raise TypeError(f"the array does not lend its memory: {error}") from None
    type = element_type(imported.type_name)
    return Elements(np.asarray(imported), type, tuple(imported.shape) if type.bits < 8 else None)


def new_array(shape: Shape, dtype: Any, as_tensor: bool) -> tuple[Any, Elements]:
    """A row-major array or tensor whose elements are yet to be written."""
    type = element_type(dtype)
    if not as_tensor:
        array = np.empty(shape, numpy_dtype(dtype))
        return array, Elements(array, type)
    torch, is_paired = sys.modules["torch"], type.name == FP4
    torch_dtype = getattr(torch, FP4_PAIR if is_paired else type.name, None)
    if torch_dtype is None or (type.bits < 8 and not is_paired):
        raise TypeError(f"PyTorch {torch.__version__} has no tensors of {type.name}: pass a numpy array")
    if is_paired and (not shape or shape[-1] % 2):
        raise ValueError(f"the shape is {shape}, but PyTorch keeps fp4 in pairs along the last axis")
    # numpy's allocator asks for huge pages, and fails with a MemoryError.
    items = np.empty((*shape[:-1], shape[-1] // 2) if is_paired else shape, f"int{max(type.bits, 8)}")
    return torch.from_numpy(items).view(torch_dtype), Elements(items, type, shape if is_paired else None)


def as_integers(tensor: Any) -> Any:
    """PyTorch can neither give numpy its newer types, such as fp8, nor unpickle them."""
    return tensor.detach().resolve_neg().view(getattr(sys.modules["torch"], f"int{8 * tensor.element_size()}"))


def elements_to_write(out: Any) -> Elements:
    if not isinstance(out, np.ndarray) and not hasattr(out, "__dlpack__"):
        raise TypeError(f"out is a {type(out).__name__}, but must be an array")
    if is_tensor(out) and (out.requires_grad or out.is_neg()):
        raise ValueError("out is a tensor that requires a gradient or is lazily negated")
    elements = elements_of(out)
    items = elements.items
    repeats = items.size and any(stride == 0 and n > 1 for n, stride in zip(items.shape, items.strides, strict=True))
    if repeats or not items.flags.writeable:
        raise ValueError("out is read-only or broadcast")
    if is_tensor(out):
        # A backward pass then notices if it had saved this tensor.
        sys.modules["torch"].autograd.graph.increment_version(out)
    return elements
