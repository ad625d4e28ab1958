"""Races plans and single calls with an engine's own loops: bare AVX2 loops, and ggml as built for this CPU."""

import argparse
import ctypes
import functools
import sys
from collections.abc import Callable
from typing import Any

import ggml_peer
import numpy as np
import report
from arrays import Array, byte_count, code, empty, normal
from contenders import SKEW
from native import CONSTANTS, Library, build_helper, struct
from race import Race, Timer, c_timer
from report import Lines, heading, row, times

Shape = tuple[int, int]
# The type of the codes, and the columns that share a scale: 0 for a row, and None for a cast.
FORMATS: dict[str, tuple[str, int | None]] = {
    "int8 by row": ("i8", 0),
    "e4m3fn by row": ("e4m3fn", 0),
    "int4 by 32": ("i4", 32),
    "f16": ("f16", None),
    "bf16": ("bf16", None),
}
GGML_TYPES = ["Q8_0", "Q8_K", "Q4_0"]
ONLY_DECODED = ["int4 by 32", "Q4_0"]


@functools.cache
def bare_loops() -> ctypes.CDLL:
    return ctypes.CDLL(str(build_helper("bare_loops.c", "-march=x86-64-v3")))


class Job:
    """A matrix of f32 and its encoded form, with each contender's call for one direction."""

    def __init__(self, library: Library, name: str, shape: Shape, encodes: bool) -> None:
        self.library, self.name, self.shape, self.encodes = library, name, shape, encodes
        self.count = shape[0] * shape[1]
        self.values, self.codes = empty(self.count, "f32"), empty(2 * self.count, "u8", SKEW)
        self.scales = empty(self.count, "f32", SKEW // 2)
        self.values[:] = normal()[: self.count]
        self.plan, self.window = ctypes.c_void_p(), np.array([0, shape[0], 0, shape[1]], np.uintp)

        c, code_type, block = library.c, *FORMATS.get(name, ("", None))
        kind: tuple[Any, Any]
        if not code_type:
            kind, size = (c.dtb_plan_new_ggml, CONSTANTS[f"GGML_{name}"]), ctypes.c_size_t()
            library.check(c.dtb_ggml_byte_count, kind[1], self.count, size)
        else:
            self.scheme = struct("dtb_scheme", block=(1, 1, block or 0), code_type=code(code_type))
            kind = (c.dtb_plan_new_cast, code(code_type)) if block is None else (c.dtb_plan_new_scaled, self.scheme)
            size = ctypes.c_size_t(byte_count(self.count, code_type))
        options = struct("dtb_plan_options", assumes_default_fpu=1)
        library.check(kind[0], code("f32"), kind[1], shape[1], options, self.plan)
        self.by_plan(True)(1)
        if not encodes:
            self.by_plan(False)(1)
        self.results: Array = self.codes[: size.value] if encodes else self.values.view(np.uint8)
        self.expected = self.results.copy()

    def by_plan(self, encodes: bool) -> Timer:
        c, stored, values = self.library.c, (self.codes, self.scales, 0), (self.values, 0)
        if encodes:
            return c_timer(c.dtb_plan_encode, self.plan.value, *values, *stored, self.window)
        return c_timer(c.dtb_plan_decode, self.plan.value, *stored, *values, self.window)

    def by_call(self) -> Timer:
        self.axes = np.array(self.shape, np.uintp), 2
        c, stored, f32 = self.library.c, (self.codes, self.scales, 0), code("f32")
        if self.encodes:
            return c_timer(c.dtb_quantize, self.values, f32, *self.axes, self.scheme, *stored, 0, 0)
        return c_timer(c.dtb_dequantize, *stored, self.scheme, *self.axes, self.values, f32, 0)

    def by_peer(self) -> Timer:
        if self.name in FORMATS:
            loop = bare_loops()[f"{'encode' if self.encodes else 'decode'}_{FORMATS[self.name][0]}"]
            return c_timer(loop, self.values, self.codes, self.scales, *self.shape)
        arrays = (self.values, self.codes) if self.encodes else (self.codes, self.values)
        function = f"{'' if self.encodes else 'de'}quantize_row_{ggml_peer.suffix(self.name)}"
        return c_timer(ggml_peer.vectorised()[function], *arrays, self.count)

    def checked(self, timer: Timer, share: float = 1) -> list[Timer]:
        """Stops unless that share of the bytes is the same for every contender."""
        self.results[:] = ~self.expected
        timer(1)
        if np.mean(self.results == self.expected) < share:
            sys.exit(f"the contenders disagree on {self.name}")
        return [timer]


class Tables:
    """A method for each table. A cell is our speed over the peer's."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments, self.library = arguments, Library(arguments.library)

    def table(self, title: str, names: list[str], shapes: list[Shape], ours: Callable[[Job], Timer]) -> Lines:
        yield heading(title, *(f"{rows} x {columns:,}" for rows, columns in shapes))
        for name in names:
            for encodes in [False] if name in ONLY_DECODED else [True, False]:
                work = f"f32 to {name}" if encodes else f"{name} to f32"
                if self.arguments.rows.search(work):
                    yield row(work, *(self.cell(name, shape, encodes, ours) for shape in shapes))

    def cell(self, name: str, shape: Shape, encodes: bool, ours: Callable[[Job], Timer]) -> str:
        if name.endswith("_K") and shape[1] % 256:
            return ""
        job = Job(self.library, name, shape, encodes)
        # ggml's vector code rounds ties to even, where its reference rounds them away.
        contenders = {
            "ours": job.checked(ours(job)),
            "peer": job.checked(job.by_peer(), 1 if name in FORMATS else 0.98),
        }
        return times(Race(contenders, self.arguments.runs, 0.05).ratio(["peer"], "ours"))

    def plans(self) -> Lines:
        shapes = [(1, 64), (1, 576), (8, 96), (1, 1536)]
        return self.table("A plan", [*FORMATS, *GGML_TYPES], shapes, lambda job: job.by_plan(job.encodes))

    def one_call(self) -> Lines:
        names = [name for name, (_, block) in FORMATS.items() if block is not None]
        return self.table("One call", names, [(1, 1536), (16, 96), (256, 256)], Job.by_call)


def main() -> None:
    arguments = report.race_parser(__doc__, ["plans", "one-call"]).parse_args()
    tables = Tables(arguments)
    report.publish({"plans": tables.plans, "one-call": tables.one_call}, arguments.sections, arguments.record)


if __name__ == "__main__":
    main()
