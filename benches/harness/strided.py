"""Races copies, casts, fills and counts over strided layouts with the better of numpy and PyTorch."""

import argparse
import contextlib
import ctypes
import itertools
import statistics
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import report
import torch
from arrays import Array, bits, code, empty, normal, repeated
from layouts import LAYOUTS, SPAN
from native import Library
from race import Race, Timer, c_timer, python_timer
from report import Lines, figure, heading, row, times

# Integers are what numpy counts fastest.
INTEGERS = ["u8", "i16", "i32"]
CASTS = [("u8", "f32"), ("f16", "f32"), ("f32", "f16")]


def tensor_of(view: Array) -> tuple[Any, list[int]]:
    """PyTorch has no negative strides, so this gives the same memory forward, and the axes to flip."""
    backward = [axis for axis, stride in enumerate(view.strides) if stride < 0]
    return torch.from_dlpack(np.flip(view, tuple(backward))), backward


class Table:
    """Each `race_` method checks our result, and gives the better peer's time in units of ours."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        library = Library(arguments.library)
        self.c, self.check, self.arguments = library.c, library.check, arguments
        values = np.maximum(normal() * 20, 0)
        self.flat = {name: repeated(values, SPAN, name) for name in [*INTEGERS, "f16", "f32"]}

    @contextlib.contextmanager
    def imported(self, array: Array) -> Iterator[int]:
        capsule, handle = ctypes.py_object(array.__dlpack__(max_version=(1, 0))), ctypes.c_size_t()
        ctypes.pythonapi.PyCapsule_GetPointer.restype = ctypes.c_void_p
        tensor = ctypes.pythonapi.PyCapsule_GetPointer(capsule, b"dltensor_versioned")
        self.check(self.c.dtb_buffer_from_dlpack, tensor, handle)
        ctypes.pythonapi.PyCapsule_SetDestructor(capsule, None)
        yield handle.value
        self.c.dtb_buffer_free(ctypes.c_void_p(handle.value))

    def ratio(self, ours: Timer, *peers: Callable[[], object]) -> float:
        race = Race({"dtypebuf": [ours], "peers": list(map(python_timer, peers))}, self.arguments.runs, run_seconds=0)
        if self.arguments.times:
            print(f"{race.seconds('dtypebuf') * 1e6:.0f}/{race.seconds('peers') * 1e6:.0f}", end=" ")
        return race.ratio(["peers"], "dtypebuf")

    def race_copy(self, src: Array, dst: Array) -> float:
        (theirs, src_flips), (into, dst_flips) = tensor_of(src), tensor_of(dst)
        flips = src_flips + dst_flips

        def pytorch() -> object:
            return theirs.flip(flips).to(into.dtype) if flips else into.copy_(theirs)

        with self.imported(src) as source, self.imported(dst) as destination:
            dst[...] = 111
            self.check(self.c.dtb_buffer_copy, source, destination, 0)
            assert np.array_equal(bits(dst), bits(src.astype(dst.dtype)))
            ours = c_timer(self.c.dtb_buffer_copy, source, destination, 0)
            return self.ratio(ours, lambda: np.copyto(dst, src), pytorch)

    def race_fill(self, view: Array, name: str) -> float:
        value, tensor = np.array([77], view.dtype), tensor_of(view)[0]
        with self.imported(view) as buffer:
            view[...] = 0
            self.check(self.c.dtb_buffer_fill, buffer, value, code(name))
            assert np.all(view == 77)
            ours = c_timer(self.c.dtb_buffer_fill, buffer, value, code(name))
            return self.ratio(ours, lambda: view.fill(77), lambda: tensor.fill_(77))

    def race_count(self, view: Array) -> float:
        count, tensor = ctypes.c_size_t(), tensor_of(view)[0]
        with self.imported(view) as buffer:
            ours = c_timer(self.c.dtb_buffer_count_nonzero, buffer, count)
            ratio = self.ratio(ours, lambda: np.count_nonzero(view), tensor.count_nonzero)
        assert count.value == np.count_nonzero(view)
        return ratio

    def races(self, title: str) -> Iterator[list[float]]:
        """A ratio for each width, in each column. A broadcast cannot be written, and we count it without reading it."""

        def view(name: str) -> Array:
            return LAYOUTS[title](self.flat[name])

        def room(name: str) -> Array:
            return LAYOUTS[title](empty(SPAN, name))

        def dense(name: str) -> Array:
            return empty(view(name).size, name).reshape(view(name).shape)

        yield [self.race_copy(view(name), dense(name)) for name in INTEGERS]
        yield [self.race_copy(view(source), dense(target)) for source, target in CASTS]
        names = INTEGERS if view("u8").flags.writeable else []
        yield [self.race_copy(np.ascontiguousarray(view(name)), room(name)) for name in names]
        yield [self.race_fill(room(name), name) for name in names]
        yield [self.race_count(view(name)) for name in names]

    def strided(self) -> Lines:
        yield heading("Speed for 1-, 2- and 4-byte elements", "Copy from", "Cast from", "Copy into", "Fill", "Count")
        ratios: list[float] = []
        for title in LAYOUTS:
            if self.arguments.rows.search(title):
                columns = list(self.races(title))
                ratios += itertools.chain(*columns)
                yield row(title, *(", ".join(map(times, column)) for column in columns))
        mean, median = statistics.geometric_mean(ratios), statistics.median(ratios)
        yield f"\nOf {len(ratios)}: geometric mean {figure(mean)}x, median {figure(median)}x, least {min(ratios):.2f}x."


def main() -> None:
    parser = report.race_parser(__doc__, ["strided"])
    parser.add_argument("--times", action="store_true", help="also print our and the better peer's microseconds")
    arguments = parser.parse_args()
    report.publish({"strided": Table(arguments).strided}, arguments.sections, arguments.record)


if __name__ == "__main__":
    main()
