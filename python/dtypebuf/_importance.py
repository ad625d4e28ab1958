"""The weights that a search gives each column's squared error."""

from typing import Any

import numpy as np

from ._arrays import elements_of
from ._cast import astype
from ._elements import Array, Shape
from ._pieces import Piece


def weights_for(importance: Any, shape: Shape) -> Array | None:
    if importance is None:
        return None
    given, wanted = elements_of(importance).shape, shape[-1:]
    if given != wanted:
        raise ValueError(f"importance has the shape {given}, but must be {wanted}: a weight for each column")
    weights: Array = astype(importance, np.float32, out=np.empty(wanted, np.float32))
    return weights.reshape(-1)


def weights_in(piece: Piece, weights: Array | None) -> Array | None:
    return None if weights is None else weights[piece.start % len(weights) :][: piece.shape[-1]]
