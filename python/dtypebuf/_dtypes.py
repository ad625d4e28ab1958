"""Finding the element type that a name, a numpy dtype or a PyTorch dtype stands for."""

import sys
from typing import Any

import ml_dtypes  # noqa: F401  It gives numpy the narrow types.
import numpy as np

from ._native import ElementType

# The types that have been found, by name, by numpy's scalar type and by PyTorch's dtype. No key has a byte order.
KNOWN: dict[object, ElementType] = {}


def element_type(dtype: Any) -> ElementType:
    key = np.dtype(dtype).type if _has_byte_order(dtype) else dtype
    if key not in KNOWN:
        KNOWN[key] = _by_name(key) if isinstance(key, str) else _by_type(key)
    return KNOWN[key]


def numpy_dtype(dtype: Any) -> np.dtype[Any]:
    """numpy's dtype for it, in the byte order that it asks for."""
    return np.dtype(dtype) if _has_byte_order(dtype) else element_type(dtype).numpy


def _has_byte_order(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) or (isinstance(dtype, str) and dtype.startswith(("<", ">")))


def _by_type(dtype: Any) -> ElementType:
    torch = sys.modules.get("torch")
    if torch and isinstance(dtype, torch.dtype):
        name = str(dtype).removesuffix("_x2")
    elif isinstance(dtype, type):
        name = np.dtype(dtype).name
    else:
        raise TypeError(f"dtype is {dtype!r}, but must be a name, a numpy dtype or a PyTorch dtype")
    try:
        return ElementType(name)
    except ValueError:
        raise TypeError(f"{name} is not one of the numeric types, such as float32, bfloat16 or int8") from None


def _by_name(name: str) -> ElementType:
    try:
        numpys = _by_type(np.dtype(name).type)
    except (TypeError, ValueError, SyntaxError):
        return ElementType(name)
    try:
        ours = ElementType(name)
    except ValueError:
        return numpys
    if ours.name != numpys.name:
        raise ValueError(
            f"{name!r} is {numpys.name} in numpy but {ours.name} elsewhere in dtypebuf: write one of those"
        )
    return ours
