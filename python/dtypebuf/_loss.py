"""Measuring what a conversion would lose."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from . import _native
from ._arrays import elements_of
from ._block_types import block_type, blocks_in_row, find_block_type
from ._dtypes import element_type
from ._elements import Elements, byte_count
from ._options import checked_options
from ._pieces import pieces, runs
from ._scheme import Scheme, checked, find_format, finds_zero_points, fitted, three_axes


@dataclasses.dataclass(frozen=True)
class Loss:
    """What a conversion loses. Two reports add up to that of both arrays.

    inexact: Results whose value differs from the source's.
    overflowed: Finite sources beyond the type's range; with scales, those whose code is clamped.
    zeroed: Sources that are not zero and become zero.
    nans, infinities: Those in the source.
    max_error, sum_squared_error, sum_squared_source: Over the elements whose source and result are both finite.
    """

    count: int = 0
    inexact: int = 0
    overflowed: int = 0
    zeroed: int = 0
    nans: int = 0
    infinities: int = 0
    max_error: float = 0.0
    sum_squared_error: float = 0.0
    sum_squared_source: float = 0.0

    @property
    def relative_error(self) -> float:
        """The 2-norm of the errors over that of the sources, or 0 if there is no error."""
        if 0 < self.sum_squared_source < math.inf:
            return math.sqrt(self.sum_squared_error / self.sum_squared_source)
        # The squares of such f64 values have vanished or overflowed, and any narrower type loses all of them.
        return 1.0 if self.zeroed or self.sum_squared_error == math.inf else 0.0

    def __add__(self, other: "Loss") -> "Loss":
        if not isinstance(other, Loss):
            return NotImplemented
        sums = {name: value + getattr(other, name) for name, value in vars(self).items()}
        return dataclasses.replace(Loss(**sums), max_error=max(self.max_error, other.max_error))


def loss(x: Any, dtype_or_format: Any, *, threads: int | None = None) -> Loss:
    """Reports what `astype`, `quantize` or `ggml.quantize` would lose of `x`, without keeping the result.

    A name is looked up among the formats, then ggml's types, then the dtypes. So "int8" has scales, and `numpy.int8`
    has none.
    """
    values, options, target = elements_of(x), checked_options(threads), dtype_or_format
    if isinstance(target, str):
        target = find_format(target) or find_block_type(target) or target
    elif isinstance(target, int):
        target = block_type(target)
    if isinstance(target, Scheme):
        return sum(_of_scheme(values, fitted(target, values, options), options), Loss())
    if isinstance(target, _native.BlockType):
        return sum(_of_blocks(values, target, options), Loss())
    return sum(_of_cast(values, element_type(target), options), Loss())


def _of_cast(values: Elements, type: _native.ElementType, options: _native.Options) -> Iterator[Loss]:
    for start, count in runs(values):
        yield Loss(*_native.measure_cast(values.read(start, count), values.type, count, type, options))


def _of_blocks(values: Elements, type: _native.BlockType, options: _native.Options) -> Iterator[Loss]:
    blocks_in_row(values.shape or (1,), type, type.block_len, "elements")
    for piece in pieces((values.count,), (type.block_len,), values):
        yield Loss(*type.measure(values.read(piece.start, piece.length), values.type, piece.length, options))


def _of_scheme(values: Elements, scheme: Scheme, options: _native.Options) -> Iterator[Loss]:
    def room(blocks: int, dtype: str) -> Any:
        return np.empty(byte_count(blocks, element_type(dtype).bits), np.uint8)

    codec = checked(scheme)
    for piece in pieces(three_axes(values.shape), scheme.block, values):
        run, scales = values.read(piece.start, piece.length), room(piece.blocks, scheme.scale_type)
        zero_points = room(piece.blocks, scheme.code_type) if finds_zero_points(scheme) else None
        yield Loss(*codec.measure(run, values.type, piece.shape, scales, zero_points, options))
