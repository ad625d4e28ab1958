"""Races scaled conversion with ONNX Runtime, PyTorch, torchao and memcpy."""

import argparse
import ctypes
import functools
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import report
from arrays import PERIOD, Array, byte_count, code, empty, normal, repeated
from contenders import SKEW, Job, memcpy
from native import Library, struct
from race import Race, Timer, c_timer, python_timer
from report import Lines, figure, heading, row, times

SMALL, LARGE, ROW = (256, 256), (8192, 8192), (1, 128)
WAYS = ["Quantise", "Dequantise"]


class Format(NamedTuple):
    code_type: str
    block: tuple[int, int, int]
    peer: str = ""
    scale_type: str = "f32"
    tensor_scale: float = 0
    has_given_scales: bool = False


FORMATS = {
    "int8 by row, scales given": Format("i8", (1, 1, 0), "ONNX Runtime", has_given_scales=True),
    "int8 by column, scales given": Format("i8", (0, 0, 1), "ONNX Runtime", has_given_scales=True),
    "int8 by row": Format("i8", (1, 1, 0)),
    "int4 by 32": Format("i4", (1, 1, 32), "ONNX Runtime"),
    "e4m3fn by row": Format("e4m3fn", (1, 1, 0), "PyTorch"),
    "e4m3fn by 128 x 128": Format("e4m3fn", (1, 128, 128)),
    "MXFP8": Format("e4m3fn", (1, 1, 32), "torchao", "e8m0"),
    "MXFP4": Format("e2m1", (1, 1, 32), "torchao", "e8m0"),
    "NVFP4": Format("e2m1", (1, 1, 16), "torchao", "e4m3fn", float(np.abs(normal()).max()) / 2688),
}


class Scaling:
    """The arrays of one format, after a checked round trip, and dtypebuf's calls on them."""

    def __init__(self, library: Library, form: Format, shape: tuple[int, int], wide: str = "f32") -> None:
        self.c, self.form, self.count, self.wide = library.c, form, shape[0] * shape[1], code(wide)
        self.axes = np.array(shape, np.uintp), len(shape)
        types = {"code_type": code(form.code_type), "scale_type": code(form.scale_type)}
        self.scheme = struct("dtb_scheme", block=form.block, tensor_scale=form.tensor_scale, **types)
        scale_count = ctypes.c_size_t()
        library.check(self.c.dtb_scheme_scale_count, self.scheme, *self.axes, scale_count)
        self.src, self.dst = repeated(normal(), self.count, wide), empty(self.count, wide)
        self.codes = empty(byte_count(self.count, form.code_type), "u8", SKEW)
        self.scales = empty(scale_count.value, form.scale_type, SKEW // 2)

        library.check(self.c.dtb_quantize, *self.quantize_arguments(), 0)
        self.dequantize()[0](1)
        source, result = (array[-PERIOD:].astype(np.float32) for array in (self.src, self.dst))
        if not np.linalg.norm(result - source) < 0.15 * np.linalg.norm(source):
            sys.exit(f"dtypebuf got {form} wrong")

    def quantize_arguments(self) -> tuple[Any, ...]:
        return self.src, self.wide, *self.axes, self.scheme, self.codes, self.scales, 0, 0

    def quantize(self, with_loss: bool = False) -> list[Timer]:
        function = self.c.dtb_quantize_with_scales if self.form.has_given_scales else self.c.dtb_quantize
        return [c_timer(function, *self.quantize_arguments(), struct("dtb_loss") if with_loss else 0)]

    def dequantize(self) -> list[Timer]:
        arguments = self.codes, self.scales, 0, self.scheme, *self.axes, self.dst, self.wide, 0
        return [c_timer(self.c.dtb_dequantize, *arguments)]

    def both_ways(self) -> dict[str, list[Timer]]:
        return dict(zip(WAYS, (self.quantize(), self.dequantize()), strict=True))


class Tables:
    """A method for each table. Speeds are in elements per nanosecond."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.rows, self.library = arguments.rows, Library(arguments.library)
        self.race = functools.partial(Race, runs=arguments.runs)

    def formats(self) -> Iterator[tuple[str, Format]]:
        return ((title, form) for title, form in FORMATS.items() if self.rows.search(title))

    def quantize(self) -> Lines:
        import quantizing_peers  # Loading them takes longer than measuring any other table.

        yield heading("Elements per ns", "Peer", WAYS[0], "Peer's", "Ratio", WAYS[1], "Peer's", "Ratio")
        for title, form in self.formats():
            if not form.peer:
                continue
            job = Scaling(self.library, form, SMALL)
            peer = quantizing_peers.make(form.peer, form.code_type, form.block, job.src.reshape(SMALL), job.scales)
            check_agreement(title, job.dst, peer.round_trip())
            cells = []
            for (way, ours), theirs, overhead in zip(job.both_ways().items(), peer.calls, peer.overheads, strict=True):
                race = self.race({way: ours, "peer": [python_timer(theirs)], "overhead": [python_timer(overhead)]})
                race.subtract("overhead", "peer")
                cells += [
                    *(figure(race.speed(name, job.count)) for name in (way, "peer")),
                    times(race.ratio(["peer"], way)),
                ]
            yield row(title, form.peer, *cells)
        yield ""
        yield quantizing_peers.describe()

    def quantize_large(self) -> Lines:
        yield heading("Elements per ns", "memcpy", WAYS[0], "Ratio", WAYS[1], "Ratio")
        for title, form in self.formats():
            job = Scaling(self.library, form, LARGE)
            # It copies between the two f32 arrays, which leaves the codes as they are.
            copy = memcpy(job.src, job.dst, job.codes.nbytes + job.scales.nbytes - job.dst.nbytes)
            race = self.race(job.both_ways() | {"memcpy": copy})
            cells = ((figure(race.speed(way, job.count)), times(race.ratio(["memcpy"], way))) for way in WAYS)
            yield row(title, figure(race.speed("memcpy", job.count)), *(cell for pair in cells for cell in pair))

    def quantize_types(self) -> Lines:
        wides = ["f32", "f16", "bf16"]
        names = [*(f"From {wide}" for wide in wides), "From f32, with the loss", *(f"To {wide}" for wide in wides)]
        yield heading("Elements per ns", *names)
        for title, form in self.formats():
            jobs = [Scaling(self.library, form, SMALL, wide) for wide in wides]
            timers = [*(job.quantize() for job in jobs), jobs[0].quantize(True), *(job.dequantize() for job in jobs)]
            race = self.race(dict(zip(names, timers, strict=True)))
            yield row(title, *(figure(race.speed(name, jobs[0].count)) for name in names))

    def quantize_row(self) -> Lines:
        yield heading("ns per call", WAYS[0], "Plain cast", "Time", WAYS[1], "Plain cast", "Time")
        for title, form in self.formats():
            if form.block != (1, 1, 0) or form.has_given_scales:
                continue
            job, cells = Scaling(self.library, form, ROW), []
            pairs = ("f32", form.code_type), (form.code_type, "f32")
            for (way, ours), pair in zip(job.both_ways().items(), pairs, strict=True):
                race = self.race({way: ours, "cast": Job(*pair, job.count).dtypebuf(self.library)})
                cells += [
                    *(figure(race.seconds(name) * 1e9) for name in (way, "cast")),
                    times(race.ratio([way], "cast")),
                ]
            yield row(title, *cells)


def check_agreement(title: str, ours: Array, theirs: Array) -> None:
    """A peer that multiplies by a reciprocal has a few codes that are one step from ours."""
    if np.isclose(ours, theirs.reshape(-1), rtol=1e-6, atol=0).mean() < 0.999:
        sys.exit(f"the peer's {title} is not dtypebuf's")


def main() -> None:
    names = ["quantize", "quantize-types", "quantize-large", "quantize-row"]
    arguments = report.race_parser(__doc__, names).parse_args()
    tables = Tables(arguments)
    sections = {name: getattr(tables, name.replace("-", "_")) for name in names}
    report.publish(sections, arguments.sections, arguments.record)


if __name__ == "__main__":
    main()
