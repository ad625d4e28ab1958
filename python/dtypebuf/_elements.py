"""An array in any layout, as the runs of bytes that the library takes."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from . import _native

Shape = tuple[int, ...]
Array = np.ndarray[Any, np.dtype[Any]]


def byte_count(count: int, bits: int) -> int:
    return (count * bits + 7) // 8


class Elements:
    """The elements of an array, by row-major position. A run of them is packed, and in this machine's byte order.

    `items` has one item for each element, unless `packed_shape` is given: then its bytes hold packed elements.
    """

    def __init__(self, items: Array, type: _native.ElementType, packed_shape: Shape | None = None) -> None:
        self.items, self.type, self._packed_shape = items, type, packed_shape
        self.shape: Shape = items.shape if packed_shape is None else packed_shape
        self._is_padded = type.bits < 8 and packed_shape is None
        self._stored_bits = 8 if self._is_padded else type.bits
        is_one_run = items.flags.c_contiguous and items.dtype.isnative
        self._bytes = items.reshape(-1).view(np.uint8) if is_one_run else None
        self._strided = items
        if not is_one_run and any(stride % items.itemsize for stride in items.strides):
            # The library counts strides in items, so a field of packed records goes byte by byte.
            self._strided = items[..., None].view(np.uint8)[..., :: 1 if items.dtype.isnative else -1]

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def is_direct(self) -> bool:
        """Whether runs lie in the array itself. Others pass through a copy."""
        return self._bytes is not None and not self._is_padded

    def copy(self) -> "Elements":
        return Elements(self.items.copy(), self.type, self._packed_shape)

    def read(self, start: int, count: int) -> Array:
        """A run of a packed type starts on a byte."""
        first, length = start * self._stored_bits // 8, byte_count(count, self._stored_bits)
        if self._bytes is not None:
            run = self._bytes[first : first + length]
        else:
            run = np.empty(length, np.uint8)
            _native.gather(self._strided, first // self._strided.itemsize, run)
        if not self._is_padded:
            return run
        packed = np.empty(byte_count(count, self.type.bits), np.uint8)
        _native.pack(run, packed, self.type.bits)
        return packed

    @contextmanager
    def writing(self, start: int, count: int) -> Iterator[Array]:
        """Lends room for a run, and stores what is written there."""
        first, length = start * self._stored_bits // 8, byte_count(count, self._stored_bits)
        run = np.empty(length, np.uint8) if self._bytes is None else self._bytes[first : first + length]
        if self._is_padded:
            packed = np.empty(byte_count(count, self.type.bits), np.uint8)
            yield packed
            _native.unpack(packed, run, self.type.bits)
        else:
            yield run
        if self._bytes is None:
            _native.scatter(run, self._strided, first // self._strided.itemsize)
