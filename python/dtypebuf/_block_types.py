"""Finding one of GGUF's types by its name or its number."""

import contextlib
import functools
from typing import Any

from ._elements import Shape
from ._native import BlockType
from ._options import integer


@functools.cache
def _by_name() -> dict[str, BlockType]:
    types = {}
    for number in range(256):
        with contextlib.suppress(ValueError):
            found = BlockType(number)
            types[found.name] = found
    return types


def find_block_type(name: str) -> BlockType | None:
    return _by_name().get(name.strip().upper())


def block_type(type: Any) -> BlockType:
    if not isinstance(type, str):
        return BlockType(integer("the ggml type", type, 0, 2**32 - 1))
    if found := find_block_type(type):
        return found
    raise ValueError(f"the ggml type is {type!r}, but must be one of {', '.join(_by_name())}")


def blocks_in_row(shape: Shape, type: BlockType, block_size: int, unit: str) -> int:
    if not shape or shape[-1] % block_size:
        raise ValueError(
            f"the shape is {shape}, but a row must be whole blocks of {type.name}: {block_size} {unit} each"
        )
    return shape[-1] // block_size
