"""Races dtypebuf's casts to and from text with numpy's."""

import argparse
import ctypes

import ml_dtypes
import numpy as np
import report
from arrays import DTYPES, Array, code, normal, packed
from native import CONSTANTS, Library
from numpy.typing import DTypeLike
from race import Race, python_timer
from report import Lines, figure, heading, row, times

COUNT = 4096


def sample(name: str) -> Array:
    """Integers over their whole range, and standard normal floats."""
    dtype = DTYPES[name]
    if name[0] in "iu":
        limits = ml_dtypes.iinfo(dtype)  # type: ignore[no-untyped-call]
        wide = np.uint64 if name[0] == "u" else np.int64
        return (
            np.random.default_rng(0)
            .integers(int(limits.min), int(limits.max), COUNT, wide, endpoint=True)
            .astype(dtype)
        )
    values = normal()[:COUNT]
    return (values > 0 if name == "bool" else abs(values) if name == "e8m0" else values).astype(dtype)


def for_numpy(array: Array) -> Array:
    """numpy prints none of ml_dtypes' types, so it gets their values in the narrowest of its own that holds them."""
    if array.dtype.type.__module__ == "numpy":
        return array
    wider = (array.astype(np.float32).astype(dtype) for dtype in (np.int8, np.float16, np.float32))
    with np.errstate(all="ignore"):
        return next(wide for wide in wider if np.array_equal(wide, array.astype(np.float32)))


class Tables:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.library, self.runs, self.rows = Library(arguments.library), arguments.runs, arguments.rows
        self.c = self.library.c

    def make(self, constructor: object, *arguments: object) -> int:
        handle = ctypes.c_size_t()
        self.library.check(constructor, *arguments, handle)
        return handle.value

    def cast(self, buffer: int, dtype: int) -> int:
        return self.make(self.c.dtb_buffer_cast, buffer, dtype, 0, 0)

    def free(self, buffer: int) -> None:
        self.c.dtb_buffer_free(ctypes.c_void_p(buffer))

    def cells(self, buffer: int, dtype: int, array: Array, target: DTypeLike) -> list[str]:
        work = {"dtypebuf": lambda: self.free(self.cast(buffer, dtype)), "numpy": lambda: array.astype(target)}
        race = Race({name: [python_timer(job)] for name, job in work.items()}, self.runs, run_seconds=0.05)
        durations = [figure(race.seconds(name) / COUNT * 1e9) for name in work]
        return [*durations, times(race.ratio(["numpy"], "dtypebuf"))]

    def text(self) -> Lines:
        yield heading("ns per element", "To text", "numpy", "Ratio", "From text", "numpy", "Ratio")
        for name in filter(self.rows.search, DTYPES):
            array = sample(name)
            stored = packed(array, name)
            numbers = self.make(self.c.dtb_buffer_wrap, stored, code(name), np.array([COUNT], np.uintp), 1, 0)
            strings, back = self.cast(numbers, CONSTANTS["UTF8"]), np.empty_like(stored)
            self.library.check(self.c.dtb_buffer_read, strings, 0, COUNT, back, code(name), 0)
            assert back.tobytes() == stored.tobytes(), name

            peer = for_numpy(array)
            cells = self.cells(numbers, CONSTANTS["UTF8"], peer, "S32")
            # numpy takes any text but the empty one for true, and so parses nothing.
            cells += [""] * 3 if name == "bool" else self.cells(strings, code(name), peer.astype("S32"), peer.dtype)
            yield row(name, *cells)
            self.free(numbers)
            self.free(strings)


def main() -> None:
    arguments = report.race_parser(__doc__, ["text"]).parse_args()
    report.publish({"text": Tables(arguments).text}, arguments.sections, arguments.record)


if __name__ == "__main__":
    main()
