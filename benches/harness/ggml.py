"""Races dtypebuf's ggml blocks with ggml's reference functions, with ggml as built for this CPU, and with memcpy."""

import argparse
import ctypes
import functools
import sys

import numpy as np
import report
from arrays import PERIOD, Array, K, M, code, empty, normal
from contenders import SKEW
from ggml_peer import BY_REFERENCE, READABLE, reference, suffix, vectorised
from native import CONSTANTS, Library, call, struct
from race import Race, Timer, c_timer
from report import Lines, figure, heading, row, size, times

CACHED, UNCACHED = 64 * K, 64 * M


class Job:
    """Numbers and the blocks that ggml makes of them, with room for the results of either direction."""

    def __init__(self, library: Library, name: str, count: int, numbers: str = "f32", skew: int = 0) -> None:
        self.library, self.name, self.count, self.code = library, name, count, code(numbers)
        self.type = CONSTANTS[f"GGML_{name}"]
        self.numbers = empty(count, numbers, skew)
        self.numbers.reshape(-1, PERIOD)[:] = normal().astype(self.numbers.dtype)
        period = self.numbers[:PERIOD].astype(np.float32)
        blocks = np.empty(2 * PERIOD, np.uint8)
        call(reference()[f"quantize_row_{suffix(name)}_ref"], period, blocks, PERIOD)
        byte_count = ctypes.c_size_t()
        library.check(library.c.dtb_ggml_byte_count, self.type, PERIOD, byte_count)
        blocks = blocks[: byte_count.value]
        self.blocks = empty(count // PERIOD * blocks.size, "u8", SKEW)
        self.blocks.reshape(-1, blocks.size)[:] = blocks
        call(reference()[f"dequantize_row_{suffix(name)}"], blocks, period, PERIOD)
        self.expected_blocks, self.expected_numbers = blocks, period.astype(self.numbers.dtype).view(np.uint8)

    def checked(self, timer: Timer, results: Array, expected: Array, share: float = 1) -> list[Timer]:
        """Stops unless that share of the last period's bytes is right."""
        last = results.view(np.uint8)[-expected.size :]
        last[:] = ~expected
        timer(1)
        if np.mean(last == expected) < share:
            sys.exit(f"a contender got {self.name} wrong")
        return [timer]

    def quantize(self, loss: ctypes.Structure | int = 0) -> list[Timer]:
        arguments = self.numbers, self.code, self.count, self.blocks, self.type, 0, loss
        return self.checked(c_timer(self.library.c.dtb_ggml_quantize, *arguments), self.blocks, self.expected_blocks)

    def dequantize(self) -> list[Timer]:
        timer = c_timer(
            self.library.c.dtb_ggml_dequantize, self.blocks, self.type, self.count, self.numbers, self.code, 0
        )
        return self.checked(timer, self.numbers, self.expected_numbers)

    def ggml_quantize(self, ggml: ctypes.CDLL, ending: str = "") -> list[Timer]:
        timer = c_timer(ggml[f"quantize_row_{suffix(self.name)}{ending}"], self.numbers, self.blocks, self.count)
        # Built for this CPU, it fuses its arithmetic and rounds some ties its own way.
        return self.checked(timer, self.blocks, self.expected_blocks, share=0.99)

    def ggml_dequantize(self, ggml: ctypes.CDLL) -> list[Timer]:
        timer = c_timer(ggml[f"dequantize_row_{suffix(self.name)}"], self.blocks, self.numbers, self.count)
        return self.checked(timer, self.numbers, self.expected_numbers)


class Tables:
    """A method for each table. Speeds are in elements per nanosecond."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.job = functools.partial(Job, Library(arguments.library), skew=arguments.skew)
        self.race = functools.partial(Race, runs=arguments.runs, run_seconds=0.1)
        directions = [("Quantise", BY_REFERENCE), ("Dequantise", READABLE)]
        self.rows = [
            (way, name) for way, names in directions for name in names if arguments.rows.search(f"{way} {name}")
        ]

    def cached(self) -> Lines:
        yield heading(f"{size(CACHED)} elements", "dtypebuf", "Over ggml's reference", "Over ggml built for this CPU")
        for way, name in self.rows:
            job = self.job(name, CACHED)
            if way == "Quantise":
                timers = job.quantize(), job.ggml_quantize(reference(), "_ref"), job.ggml_quantize(vectorised())
            else:
                timers = job.dequantize(), job.ggml_dequantize(reference()), job.ggml_dequantize(vectorised())
            race = self.race(dict(zip(("dtypebuf", "reference", "vectorised"), timers, strict=True)))
            ratios = (times(race.ratio([peer], "dtypebuf")) for peer in ("reference", "vectorised"))
            yield row(f"{way} {name}", figure(race.speed("dtypebuf", CACHED)), *ratios)

    def uncached(self) -> Lines:
        spare = empty(UNCACHED, "f32", SKEW)
        yield heading(f"{size(UNCACHED)} elements", "dtypebuf", "Over `memcpy`")
        for way, name in self.rows:
            job = self.job(name, UNCACHED)
            ours = job.quantize() if way == "Quantise" else job.dequantize()
            copy = c_timer(ctypes.CDLL(None).memcpy, spare, job.numbers, (job.numbers.nbytes + job.blocks.nbytes) // 2)
            race = self.race({"dtypebuf": ours, "memcpy": [copy]})
            yield row(
                f"{way} {name}", figure(race.speed("dtypebuf", UNCACHED)), times(race.ratio(["memcpy"], "dtypebuf"))
            )

    def variants(self) -> Lines:
        yield heading(f"{size(CACHED)} elements", "f32", "bf16", "f16", "f32, with the loss")
        for way, name in self.rows:
            if name not in ("Q4_0", "Q8_0", "Q4_K"):
                continue
            jobs = {numbers: self.job(name, CACHED, numbers) for numbers in ("f32", "bf16", "f16")}
            timers = {
                numbers: job.quantize() if way == "Quantise" else job.dequantize() for numbers, job in jobs.items()
            }
            if way == "Quantise":
                timers["loss"] = jobs["f32"].quantize(struct("dtb_loss"))
            race = self.race(timers)
            speeds = (figure(race.speed(column, CACHED)) if column in race else "" for column in [*jobs, "loss"])
            yield row(f"{way} {name}", *speeds)


def main() -> None:
    methods = {"ggml": "cached", "ggml-memory": "uncached", "ggml-variants": "variants"}
    parser = report.race_parser(__doc__, methods)
    parser.add_argument("--skew", type=int, default=0, help="start the numbers so many bytes into a cache line")
    arguments = parser.parse_args()
    tables = Tables(arguments)
    sections = {section: getattr(tables, method) for section, method in methods.items()}
    report.publish(sections, arguments.sections, arguments.record)


if __name__ == "__main__":
    main()
