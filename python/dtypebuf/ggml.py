"""The blocks that GGUF files hold, in arrays that are shaped as the `gguf` package has them.

A type is a name such as "Q4_K", or a `gguf.GGMLQuantizationType`. F32, F16 and BF16 count as blocks of one element.
"""

import math
from typing import Any

from ._arrays import elements_of, is_tensor, new_array
from ._block_types import block_type, blocks_in_row
from ._cast import astype
from ._dtypes import element_type
from ._importance import weights_for, weights_in
from ._options import checked_options
from ._pieces import pieces

__all__ = ["dequantize", "quantize"]


def quantize(x: Any, type: str | int, *, importance: Any = None, threads: int | None = None) -> Any:
    """Returns the blocks as uint8, with the bytes of a row along the last axis.

    importance: A weight for each column's squared error, such as a row of llama.cpp's importance matrix.
    """
    kind, values, options = block_type(type), elements_of(x), checked_options(threads)
    row_bytes = blocks_in_row(values.shape, kind, kind.block_len, "elements") * kind.block_bytes
    weights, (*outer, columns) = weights_for(importance, values.shape), values.shape
    result, blocks = new_array((*outer, row_bytes), "uint8", is_tensor(x))
    for piece in pieces((math.prod(outer), columns), (1, kind.block_len), values):
        with blocks.writing(piece.first_block * kind.block_bytes, piece.blocks * kind.block_bytes) as run:
            source = values.read(piece.start, piece.length)
            kind.quantize(source, values.type, piece.shape, run, weights_in(piece, weights), options)
    return result


def dequantize(blocks: Any, type: str | int, dtype: Any = "float32", *, threads: int | None = None) -> Any:
    """Computes each value as a float32, and converts that to `dtype`. Any bytes are valid blocks."""
    kind, stored, options = block_type(type), elements_of(blocks), checked_options(threads)
    # The gguf package's reader gives F32 and F16 as floats.
    if kind.block_len == 1 and stored.type.name == element_type(kind.name).name:
        return astype(blocks, dtype, threads=threads)
    if stored.type.name != "uint8":
        raise TypeError(f"blocks holds {stored.type.name}, but must hold uint8")
    columns = blocks_in_row(stored.shape, kind, kind.block_bytes, "bytes") * kind.block_len
    result, values = new_array((*stored.shape[:-1], columns), dtype, is_tensor(blocks))
    for piece in pieces((values.count,), (kind.block_len,), values, stored):
        with values.writing(piece.start, piece.length) as run:
            source = stored.read(piece.first_block * kind.block_bytes, piece.blocks * kind.block_bytes)
            kind.dequantize(source, run, values.type, options)
    return result
