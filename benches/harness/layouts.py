"""Strided layouts that people have, each of about a million elements, as views of a flat array."""

import math
from collections.abc import Callable

import numpy as np
from arrays import Array

Layout = Callable[[Array], Array]
# The most elements that a layout spans.
SPAN = 16 << 20


def shaped(flat: Array, *shape: int) -> Array:
    return flat[: math.prod(shape)].reshape(shape)


LAYOUTS: dict[str, Layout] = {
    "Transposed matrix": lambda flat: shaped(flat, 1000, 1000).T,
    "Pixels to planes": lambda flat: shaped(flat, 480, 640, 3).transpose(2, 0, 1),
    "Planes to pixels": lambda flat: shaped(flat, 3, 480, 640).transpose(1, 2, 0),
    "BGR": lambda flat: shaped(flat, 480, 640, 3)[..., ::-1],
    "One column of 4": lambda flat: shaped(flat, 1 << 20, 4)[:, 1],
    "One column of 16": lambda flat: shaped(flat, 1 << 20, 16)[:, 1],
    "Reversed": lambda flat: shaped(flat, 1 << 20)[::-1],
    "Rows of 3 in 4": lambda flat: shaped(flat, 480 * 640, 4)[:, :3],
    "Rows of 24 in 32": lambda flat: shaped(flat, 40_000, 32)[:, :24],
    "Rows of 48 in 64": lambda flat: shaped(flat, 20_000, 64)[:, :48],
    "Batched 2 x 2 transposes": lambda flat: shaped(flat, 1 << 18, 2, 2).transpose(0, 2, 1),
    "Batched 3 x 3 transposes": lambda flat: shaped(flat, 120_000, 3, 3).transpose(0, 2, 1),
    "Batched 8 x 8 transposes": lambda flat: shaped(flat, 1 << 14, 8, 8).transpose(0, 2, 1),
    "OIHW to OHWI": lambda flat: shaped(flat, 512, 256, 3, 3).transpose(0, 2, 3, 1),
    "Attention heads": lambda flat: shaped(flat, 2, 512, 16, 64).transpose(0, 2, 1, 3),
    "Space to depth, NHWC": lambda flat: shaped(flat, 240, 2, 320, 2, 3).transpose(0, 2, 1, 3, 4),
    "Space to depth, NCHW": lambda flat: shaped(flat, 3, 240, 2, 320, 2).transpose(2, 4, 0, 1, 3),
    "10 axes of 4, reversed": lambda flat: shaped(flat, *[4] * 10).T,
    "20 axes of 2, reversed": lambda flat: shaped(flat, *[2] * 20).T,
    "Broadcast scalar": lambda flat: np.broadcast_to(flat[0:1], (1000, 1000)),
    "Broadcast row": lambda flat: np.broadcast_to(shaped(flat, 1, 1000), (1000, 1000)),
    "Broadcast column": lambda flat: np.broadcast_to(shaped(flat, 1000, 1), (1000, 1000)),
    "Broadcast grey to RGB": lambda flat: np.broadcast_to(shaped(flat, 480, 640, 1), (480, 640, 3)),
}
