"""The types, and the memory and data that the contenders share."""

from typing import Any

import ml_dtypes
import numpy as np
from native import CONSTANTS

Array = np.ndarray[Any, Any]

DTYPES: dict[str, np.dtype[Any]] = {
    "bool": np.dtype(bool),
    **{f"{sign}{8 * size}": np.dtype(f"{sign}{size}") for sign in "iu" for size in (1, 2, 4, 8)},
    "f16": np.dtype(np.float16),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "f32": np.dtype(np.float32),
    "f64": np.dtype(np.float64),
    **{name: np.dtype(getattr(ml_dtypes, f"float8_{name}")) for name in ("e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz")},
}
K, M = 1 << 10, 1 << 20
# Longer data repeats with this period, which is too long for a branch predictor to learn.
PERIOD = 64 * K


def code(name: str) -> int:
    """The type's dtb_dtype."""
    return CONSTANTS[("F8_" if name.startswith("e") else "") + name.upper()]


def smallest_normal(name: str) -> float:
    return float(ml_dtypes.finfo(DTYPES[name]).smallest_normal)  # type: ignore[no-untyped-call]


def empty(count: int, name: str, skew: int = 0) -> Array:
    """Starts `skew` bytes into a huge page, so that caches and the TLB treat every array alike from run to run."""
    size = count * DTYPES[name].itemsize
    memory = np.empty(size + 4 * M, np.uint8)  # numpy asks for huge pages from 4 MiB up.
    start = -memory.ctypes.data % (2 * M) + skew
    return memory[start : start + size].view(DTYPES[name])


def normal() -> Array:
    """One period of standard normal values."""
    return np.random.default_rng(0).standard_normal(PERIOD)


def repeated(values: Array, count: int, name: str) -> Array:
    """`count` elements of a type, made by repeating one period of values."""
    array, period = empty(count, name), values.astype(DTYPES[name])
    for start in range(0, count, PERIOD):
        array[start : start + PERIOD] = period[: count - start]
    return array


def bits(array: Array) -> Array:
    return array.view(f"u{array.itemsize}")
