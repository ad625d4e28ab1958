"""Conversion without scales."""

from typing import Any

import numpy as np

from ._arrays import elements_of, elements_to_write, is_tensor, new_array
from ._dtypes import KNOWN, element_type
from ._native import cast, short_cast
from ._options import Rounding, Saturate, checked_options
from ._pieces import runs

_DEFAULTS = checked_options(None)


def astype(
    x: Any,
    dtype: Any,
    *,
    saturate: Saturate = False,
    rounding: Rounding | None = None,
    seed: int = 0,
    first_index: int = 0,
    threads: int | None = None,
    out: Any = None,
) -> Any:
    """Converts each element to `dtype`, rounding once, and returns a new row-major array.

    dtype: A name such as "bf16" or "float8_e4m3fn", a numpy dtype or a PyTorch dtype.
    saturate: With True, whatever lies beyond the type's range becomes its largest finite value of that sign.
        With "finite", an infinity stays one where the type has any.
    rounding: By default "nearest_even" to a float, and "toward_zero" to an integer.
    seed, first_index: For "stochastic" rounding. The draw for the element at the row-major position i depends on
        `seed` and `first_index + i` alone, so the parts of an array can get the bits of the whole.
    out: An array of that shape and type, to be written and returned in place of a new one.
    """
    if rounding is None and saturate is False and threads is None:
        options = _DEFAULTS
    else:
        options = checked_options(threads, saturate, rounding, seed, first_index)
    if out is None and (result := short_cast(x, dtype, KNOWN, options)) is not None:
        return result

    src = elements_of(x)
    if out is None:
        out, dst = new_array(src.shape, dtype, is_tensor(x))
    else:
        dst, wanted = elements_to_write(out), element_type(dtype).name
        if dst.type.name != wanted:
            raise TypeError(f"out holds {dst.type.name}, but dtype is {wanted}")
        if dst.shape != src.shape:
            raise ValueError(f"out has the shape {dst.shape}, but x has {src.shape}")
        if np.may_share_memory(src.items, dst.items):
            src = src.copy()
    for start, count in runs(src, dst):
        with dst.writing(start, count) as run:
            cast(src.read(start, count), src.type, run, dst.type, options, start)
    return out
