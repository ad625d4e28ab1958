"""Conversion with scales."""

import dataclasses
import math
import sys
from contextlib import nullcontext
from typing import Any

from ._arrays import as_integers, elements_of, is_tensor, new_array
from ._dtypes import element_type
from ._elements import Elements, Shape, byte_count
from ._importance import weights_for, weights_in
from ._options import checked_options, integer
from ._pieces import pieces
from ._scheme import Scheme, checked, finds_zero_points, fitted, scale_shape, scheme_of, three_axes


@dataclasses.dataclass(frozen=True, eq=False, init=False)
class Quantized:
    """A quantised array. It can be pickled, and built from its arrays, which it does not copy.

    codes: One for each element. Those of 4 or 6 bits are packed in uint8, lowest bits first, and have one axis if a
        row would end inside a byte.
    scales: One for each block.
    shape: That of the values.
    scheme: A Scheme, or the name of a format.
    zero_points: One for each block, stored as the codes are; or None.
    """

    codes: Any
    scales: Any
    shape: Shape
    scheme: Scheme
    zero_points: Any

    def __init__(self, codes: Any, scales: Any, shape: Shape, scheme: str | Scheme, zero_points: Any = None) -> None:
        shape, scheme = tuple(integer("shape", length, 0, sys.maxsize) for length in shape), scheme_of(scheme)
        if scheme.tensor_scale == "auto":
            raise ValueError(
                "the scheme lacks the codes' tensor scale: pass dataclasses.replace(..., tensor_scale=...)"
            )
        vars(self).update(codes=codes, scales=scales, shape=shape, scheme=scheme, zero_points=zero_points)
        _stored_arrays(self)

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, Any]]:
        dtypes = {name: value.dtype for name, value in vars(self).items() if is_tensor(value)}
        return vars(self) | {name: as_integers(getattr(self, name)) for name in dtypes}, dtypes

    def __setstate__(self, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
        fields, dtypes = state
        vars(self).update(fields, **{name: fields[name].view(dtype) for name, dtype in dtypes.items()})


def _stored_arrays(q: Quantized) -> list[Elements]:
    """The codes, the scales, and any zero points."""
    scheme, blocks = q.scheme, scale_shape(q.scheme, q.shape)
    arrays = [
        _stored("codes", q.codes, scheme.code_type, q.shape),
        _stored("scales", q.scales, scheme.scale_type, blocks),
    ]
    return (
        arrays if q.zero_points is None else [*arrays, _stored("zero_points", q.zero_points, scheme.code_type, blocks)]
    )


def _stored(name: str, array: Any, dtype: str, shape: Shape) -> Elements:
    given, type = elements_of(array), element_type(dtype)
    if given.type.name == dtype:
        elements, wanted = given, shape
    elif given.type.name == "uint8" and type.bits <= 8 and dtype != "int8":
        elements, wanted = Elements(given.items, type, shape), _packed_shape(shape, type.bits)
    else:
        raise TypeError(f"{name} holds {given.type.name}, but the scheme has {dtype}")
    lengths = [[length for length in axes if length != 1] for axes in (given.shape, wanted, (math.prod(wanted),))]
    if lengths[0] != lengths[1] and (given.shape, lengths[0]) != ((given.count,), lengths[2]):
        raise ValueError(f"{name} has the shape {given.shape}, but must have {wanted}")
    return elements


def _packed_shape(shape: Shape, bits: int) -> Shape:
    if shape and shape[-1] * bits % 8 == 0:
        return *shape[:-1], shape[-1] * bits // 8
    return (byte_count(math.prod(shape), bits),)


def _new_stored(shape: Shape, dtype: str, as_tensor: bool) -> tuple[Any, Elements]:
    type = element_type(dtype)
    if type.bits >= 8:
        return new_array(shape, dtype, as_tensor)
    array, elements = new_array(_packed_shape(shape, type.bits), "uint8", as_tensor)
    return array, Elements(elements.items, type, shape)


def _block_for_plan(block: Shape, lengths: Shape) -> Shape:
    """Importance goes through a plan, which takes all the rows of a batch as one matrix."""
    batch, rows, _ = lengths
    height = min(block[1] or rows, rows) or 1
    if batch > 1 and (block[0] != 1 or rows % height):
        raise ValueError(f"with importance, each matrix of a batch must hold whole blocks, but block is {block}")
    return 1, height, block[2]


def quantize(x: Any, format: str | Scheme, *, importance: Any = None, threads: int | None = None) -> Quantized:
    """Finds a scale for each block of `x`, and a narrow code for each element.

    format: A Scheme, or one of "fp8", "fp8-block", "int8", "int4", "mxfp8", "mxfp4" and "nvfp4".
    importance: A weight for each column's squared error, such as the mean square of its activations. It needs the
        rule "least_error", which every named format has.
    """
    scheme, values, options = scheme_of(format), elements_of(x), checked_options(threads)
    lengths, weights = three_axes(values.shape), weights_for(importance, values.shape)
    scheme = fitted(scheme, values, options)
    block = scheme.block if weights is None else _block_for_plan(scheme.block, lengths)
    codec, blocks, as_tensor = checked(scheme, block), scale_shape(scheme, values.shape), is_tensor(x)

    code_array, codes = _new_stored(values.shape, scheme.code_type, as_tensor)
    scale_array, scales = _new_stored(blocks, scheme.scale_type, as_tensor)
    zero_array, zeros = _new_stored(blocks, scheme.code_type, as_tensor) if finds_zero_points(scheme) else (None, None)
    for piece in pieces(lengths, block, values, codes):
        with (
            codes.writing(piece.start, piece.length) as code_run,
            scales.writing(piece.first_block, piece.blocks) as scale_run,
            zeros.writing(piece.first_block, piece.blocks) if zeros else nullcontext() as zero_run,
        ):
            run, stored = values.read(piece.start, piece.length), (code_run, scale_run, zero_run)
            codec.quantize(run, values.type, piece.shape, stored, weights_in(piece, weights), options)
    return Quantized(code_array, scale_array, values.shape, scheme, zero_array)


def dequantize(q: Quantized, dtype: Any = "float32", *, threads: int | None = None) -> Any:
    """Computes each value as a float32, and converts that to `dtype`. Codes that are a tensor give a tensor."""
    if not isinstance(q, Quantized):
        raise TypeError(f"q is a {type(q).__name__}, but must be a Quantized")
    codec, options = checked(q.scheme), checked_options(threads)
    codes, scales, *zeros = _stored_arrays(q)
    result, values = new_array(q.shape, dtype, is_tensor(q.codes))
    for piece in pieces(three_axes(q.shape), q.scheme.block, values, codes, scales, *zeros):
        zero_run = zeros[0].read(piece.first_block, piece.blocks) if zeros else None
        stored = codes.read(piece.start, piece.length), scales.read(piece.first_block, piece.blocks), zero_run
        with values.writing(piece.start, piece.length) as run:
            codec.dequantize(stored, piece.shape, run, values.type, options)
    return result
