"""The description of a scaled format."""

import dataclasses
import functools
import math
import numbers
import sys
from typing import Any, Literal

import ml_dtypes
import numpy as np

from . import _native
from ._dtypes import element_type
from ._elements import Elements, Shape
from ._options import integer
from ._pieces import block_counts, runs

ScaleRule = Literal["default", "abs_max", "abs_max_up", "mx", "range", "signed_peak", "least_error"]


@dataclasses.dataclass(frozen=True)
class Scheme:
    """How an array is quantised: `value = (code - zero_point) * scale * tensor_scale`.

    An array is taken as batch x rows x columns: its last two axes, and all earlier ones merged.

    code_type: An integer of 4, 8 or 16 bits, or a signed float of 4, 6 or 8.
    block: The elements that share a scale along those axes, where 0 is the whole axis. Lengths that are left out at
        the front are 1: 0 is a row, 32 a group in a row, (128, 128) a tile, and (0, 0, 0) the whole array.
    scale_type: float32, float16, bfloat16, float8_e4m3fn or float8_e8m0fnu.
    scale_rule: How scales are found. "range" finds zero points too, as "default" does for unsigned codes.
    tensor_scale: With "auto", `quantize` picks the one that gives the array's largest magnitude the largest scale.
    zero_point: One for every block, such as 8 for GPTQ's uint4.
    narrow_range: The lowest integer code is never written, so int8 stays within ±127.
    """

    code_type: Any
    block: Any = 0
    scale_type: Any = "float32"
    scale_rule: ScaleRule = "default"
    tensor_scale: float | Literal["auto"] | None = None
    zero_point: int = 0
    narrow_range: bool = False

    def __post_init__(self) -> None:
        block = tuple(self.block) if np.iterable(self.block) else (self.block,)
        if not 1 <= len(block) <= 3:
            raise ValueError(f"block is {self.block!r}, but must have one to three lengths")
        # One spelling for each field makes equal schemes compare equal.
        vars(self).update(
            code_type=element_type(self.code_type).name,
            block=(1, 1, *(integer("block", length, 0, sys.maxsize) for length in block))[-3:],
            scale_type=element_type(self.scale_type).name,
            tensor_scale=_tensor_scale(self.tensor_scale),
            zero_point=integer("zero_point", self.zero_point, -(2**31), 2**31 - 1),
        )
        checked(self)

    @staticmethod
    def named(name: str) -> "Scheme":
        """A format of dtypebuf-convert: "fp8", "fp8-block", "int8", "int4", "mxfp8", "mxfp4" or "nvfp4"."""
        if not isinstance(name, str):
            raise TypeError(f"the format is {name!r}, but must be a name or a Scheme")
        if scheme := find_format(name):
            return scheme
        raise ValueError(f"the format is {name!r}, but must be a Scheme or one of {', '.join(_formats())}")


def _tensor_scale(value: Any) -> Any:
    if value is None or (isinstance(value, str) and value == "auto"):
        return value
    if not isinstance(value, numbers.Real) and not hasattr(value, "item"):
        raise TypeError(f"tensor_scale is {value!r}, but must be a number, 'auto' or None")
    number = float(value.item() if hasattr(value, "item") else value)
    # The library would take it for none.
    if 0 < abs(number) < 2.0**-149:
        raise ValueError(f"tensor_scale is {number}, which is too small for float32")
    return number


@functools.cache
def _formats() -> dict[str, Scheme]:
    return {name: Scheme(*fields) for name, *fields in _native.formats()}


def find_format(name: str) -> Scheme | None:
    return _formats().get(name.strip().lower().replace("_", "-"))


def scheme_of(format: str | Scheme) -> Scheme:
    return format if isinstance(format, Scheme) else Scheme.named(format)


def checked(scheme: Scheme, block: Shape | None = None) -> _native.CheckedScheme:
    """The scheme as the library has it, perhaps with another block."""
    return _native.CheckedScheme(
        element_type(scheme.code_type),
        block or scheme.block,
        element_type(scheme.scale_type),
        scheme.scale_rule,
        None if scheme.tensor_scale == "auto" else scheme.tensor_scale,
        scheme.zero_point,
        scheme.narrow_range,
    )


def finds_zero_points(scheme: Scheme) -> bool:
    is_unsigned = scheme.code_type.startswith("uint")
    return scheme.scale_rule == "range" or (scheme.scale_rule == "default" and is_unsigned and not scheme.zero_point)


def three_axes(shape: Shape) -> Shape:
    """The batch, the rows and the columns."""
    return math.prod(shape[:-2]), *(1, 1, *shape)[-2:]


def scale_shape(scheme: Scheme, shape: Shape) -> Shape:
    """The blocks along each axis. Where a block spans several matrices, the axes of the batch stay merged."""
    counts = block_counts(three_axes(shape), scheme.block)
    if len(shape) > 3 and scheme.block[0] == 1:
        return *shape[:-2], *counts[1:]
    return counts[max(3 - len(shape), 0) :]


def fitted(scheme: Scheme, values: Elements, options: _native.Options) -> Scheme:
    """The scheme with a number for an "auto" tensor scale: the one that dtypebuf-convert gives a lone layer."""
    if scheme.tensor_scale != "auto":
        return scheme
    peak = max((_finite_peak(values, *run, options) for run in runs(values)), default=0)
    span = _largest(scheme.code_type) * _largest(scheme.scale_type)
    # Checkpoints store the inverse, so both must be normal numbers.
    inverse = min(max(span / peak, 2.0**-126), 2.0**126) if peak else 1
    return dataclasses.replace(scheme, tensor_scale=float(np.float32(1) / np.float32(inverse)))


def _largest(name: str) -> float:
    return float((ml_dtypes.iinfo if "int" in name else ml_dtypes.finfo)(element_type(name).numpy).max)


def _finite_peak(values: Elements, start: int, count: int, options: _native.Options) -> float:
    run = values.read(start, count)
    peak = _native.abs_max(run, values.type, count, options)
    if math.isfinite(peak):
        return peak
    # A NaN or an infinity spoils its own block, and must spoil no other.
    floats = np.empty(count, np.float32)
    _native.cast(run, values.type, floats.view(np.uint8), element_type("float32"), options, 0)
    return float(np.abs(floats, out=floats).max(where=np.isfinite(floats), initial=0))
