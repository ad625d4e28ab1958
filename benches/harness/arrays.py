"""The types, and the memory and data that the contenders share."""

import re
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
    "e8m0": np.dtype(ml_dtypes.float8_e8m0fnu),
    "e2m3": np.dtype(ml_dtypes.float6_e2m3fn),
    "e3m2": np.dtype(ml_dtypes.float6_e3m2fn),
    "e2m1": np.dtype(ml_dtypes.float4_e2m1fn),
    "i4": np.dtype(ml_dtypes.int4),
    "u4": np.dtype(ml_dtypes.uint4),
}
K, M = 1 << 10, 1 << 20
# Longer data repeats with this period, which is too long for a branch predictor to learn.
PERIOD = 64 * K


def code(name: str) -> int:
    """The type's dtb_dtype."""
    return CONSTANTS[f"F{bit_count(name)}_" * name.startswith("e") + name.upper()]


def bit_count(name: str) -> int:
    """numpy gives an element of a packed type a whole byte."""
    digits = re.search(r"\d+", DTYPES[name].name)
    return int(digits[0]) if digits else 8


def byte_count(count: int, name: str) -> int:
    return (count * bit_count(name) + 7) // 8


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


def in_range(source: str, target: str) -> Array:
    """One period of ordinary values that both types can hold, however they round."""
    if source == "bool":
        return normal() > 0
    sides = [DTYPES[name] for name in (source, target) if name != "bool"]
    limits: list[Any] = [(ml_dtypes.iinfo if "int" in dtype.name else ml_dtypes.finfo)(dtype) for dtype in sides]
    largest = 0.7 * min(127, *(float(limit.max) for limit in limits))
    values: Array = np.clip(largest / 4 * normal(), -largest, largest)
    return values if all(float(limit.min) < 0 for limit in limits) else np.abs(values)


def repeated(values: Array, count: int, name: str) -> Array:
    """`count` elements of a type, made by repeating one period of values."""
    period = values.astype(DTYPES[name])
    return repeated_bytes(period.view(np.uint8), count * period.itemsize).view(period.dtype)


def bits(array: Array) -> Array:
    return array.view(f"u{array.itemsize}")


def packed(array: Array, name: str) -> Array:
    """The elements' bytes, as dtypebuf lays them out."""
    whole = array.reshape(-1).view(np.uint8)
    if bit_count(name) >= 8:
        return whole
    return np.packbits(np.unpackbits(whole[:, None], 1, bit_count(name), "little"), bitorder="little")


def repeated_bytes(period: Array, size: int) -> Array:
    array = empty(size, "u8")
    for start in range(0, size, period.size):
        array[start : start + period.size] = period[: size - start]
    return array
