"""Cutting a call into pieces. Python handles signals between them, and a copy need hold only one."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from ._elements import Elements, Shape

# In elements. A long piece repays many threads, and still takes a fraction of a second on one.
DIRECT_PIECE = 1 << 25
# The copy of a piece should stay in the cache.
COPIED_PIECE = 1 << 20
# So many elements fill whole bytes in every packed type.
PACKED_GROUP = 4


class Piece(NamedTuple):
    """Whole blocks whose elements follow one another in row-major order."""

    start: int
    length: int
    first_block: int
    blocks: int
    shape: Shape


def block_counts(shape: Shape, block: Shape) -> Shape:
    """The blocks along each axis. A block of 0 is the whole axis."""
    return tuple(-(-length // (size or length or 1)) for length, size in zip(shape, block, strict=True))


def pieces(shape: Shape, block: Shape, *arrays: Elements) -> Iterator[Piece]:
    """Covers a shape with pieces that start on a byte in all the `arrays`. A block is never cut, however large."""
    if 0 in shape:
        return
    most = DIRECT_PIECE if all(array.is_direct for array in arrays) else COPIED_PIECE
    group = PACKED_GROUP if any(array.type.bits < 8 for array in arrays) else 1
    counts = block_counts(shape, block)
    for axis, length in enumerate(shape):
        inner, inner_blocks = math.prod(shape[axis + 1 :]), math.prod(counts[axis + 1 :])
        indices_stand_alone = length == 1 or (block[axis] == 1 and inner % group == inner_blocks % group == 0)
        if inner <= most or not indices_stand_alone:
            break
    size = block[axis] or length
    step = max(most // (size * inner * group), 1) * group
    for outer in range(math.prod(shape[:axis])):
        for first in range(0, counts[axis], step):
            blocks = min(step, counts[axis] - first)
            indices = min(blocks * size, length - first * size)
            yield Piece(
                start=(outer * length + first * size) * inner,
                length=indices * inner,
                first_block=(outer * counts[axis] + first) * inner_blocks,
                blocks=blocks * inner_blocks,
                shape=(*[1] * axis, indices, *shape[axis + 1 :]),
            )


def runs(*arrays: Elements) -> Iterator[tuple[int, int]]:
    """The start and the length of each piece, for arrays of one size that have no blocks."""
    return ((piece.start, piece.length) for piece in pieces((arrays[0].count,), (1,), *arrays))
