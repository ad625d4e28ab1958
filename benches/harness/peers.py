"""Races dtypebuf's conversions with Highway, NumKong, PyTorch and memcpy, and with their own default settings."""

import argparse
import functools
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import one_element
import report
from arrays import DTYPES, PERIOD, Array, K, M, normal, smallest_normal
from contenders import CONVERTERS, Job, describe_peers, memcpy
from native import CONSTANTS, Library
from race import Race
from report import Lines, figure, heading, row, size, times

Pair = tuple[str, str]
PEERS = ["Highway", "NumKong", "PyTorch"]
NARROWING = [("f32", "bf16"), ("f32", "f16"), ("f32", "e4m3fn")]
CACHED, UNCACHED = 64 * K, 64 * M
PAIRS = [*CONVERTERS, ("f32", "e4m3fn"), ("e4m3fn", "f32"), ("f64", "f16"), ("f64", "bf16")]
MODES = {
    **{
        mode.lower().replace("_", " "): {"rounding": CONSTANTS[f"ROUND_{mode}"]}
        for mode in ("NEAREST_AWAY", "TOWARD_ZERO", "UP", "DOWN", "STOCHASTIC")
    },
    "saturate": {"overflow": CONSTANTS["OVERFLOW_SATURATE"]},
}


def awkward_data(source: str, target: str) -> dict[str, Array]:
    chance = np.random.default_rng(1).random(PERIOD)
    fraction = np.copysign(chance, normal())
    return {
        "1% NaN": np.where(chance < 0.01, np.nan, normal()),
        "50% NaN": np.where(chance < 0.5, np.nan, normal()),
        "All NaN": np.full(PERIOD, np.nan),
        "Subnormal source": fraction * smallest_normal(source),
        "Subnormal target": fraction * smallest_normal(target),
    }


class Tables:
    """A method for each table. Speeds are in elements per nanosecond."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments = arguments
        self.library = Library(arguments.library)
        self.builds = {"dtypebuf": self.library} | {str(path): Library(path) for path in arguments.against}
        self.race = functools.partial(Race, runs=arguments.runs)

    def pairs(self, pairs: list[Pair]) -> list[Pair]:
        return [pair for pair in self.arguments.pairs or pairs if self.arguments.rows.search(" to ".join(pair))]

    def cells(self, pairs: list[Pair], *sizes: int) -> Iterator[tuple[Pair, int]]:
        return itertools.product(self.pairs(pairs), self.arguments.sizes or sizes)

    def race_peers(self, pair: Pair, count: int) -> Race:
        job = Job(*pair, count)
        builds = {name: job.dtypebuf(library) for name, library in self.builds.items()}
        return self.race(builds | job.peers() | {"memcpy": memcpy(job.src, job.dst)})

    def machine(self) -> Lines:
        cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        yield f"{cpu[1] if cpu else os.uname().machine}, {os.cpu_count()} cores, `{self.library.cpu_path}` path."
        yield f"{describe_peers()}."

    def peers(self) -> Lines:
        names = [*self.builds, *PEERS, "memcpy"]
        yield heading("Elements per ns", "Elements", *names, "Ratio")
        for pair, count in self.cells(PAIRS, CACHED, UNCACHED):
            race = self.race_peers(pair, count)
            speeds = (figure(race.speed(name, count)) if name in race else "" for name in names)
            yield row(" to ".join(pair), size(count), *speeds, times(race.ratio(PEERS, "dtypebuf")))

    def calls(self) -> Lines:
        names = [*self.builds, *PEERS]
        yield heading("ns per call", "Elements", *names, "Against Highway", "Against NumKong")
        for pair, count in self.cells(CONVERTERS, 64):
            race = self.race_peers(pair, count)
            durations = (figure(race.seconds(name) * 1e9) if name in race else "" for name in names)
            ratios = (times(race.ratio([peer], "dtypebuf")) if peer in race else "" for peer in PEERS[:2])
            yield row(" to ".join(pair), count, *durations, *ratios)

    def one_element(self) -> Lines:
        return one_element.table(self.library, self.pairs(list(itertools.product(DTYPES, DTYPES))), self.arguments.runs)

    def modes(self) -> Lines:
        yield heading("Time over the default's", "Elements", *(mode.capitalize() for mode in MODES))
        for pair, count in self.cells(NARROWING, CACHED):
            job = Job(*pair, count)
            race = self.race({name: job.dtypebuf(self.library, **MODES.get(name, {})) for name in ["default", *MODES]})
            yield row(" to ".join(pair), size(count), *(times(race.ratio([mode], "default")) for mode in MODES))

    def loss(self) -> Lines:
        yield heading("Elements per ns", "Elements", "Plain", "With the loss report", "Time")
        for pair, count in self.cells(NARROWING, 4 * K, CACHED, UNCACHED):
            job = Job(*pair, count)
            race = self.race({"plain": job.dtypebuf(self.library), "loss": job.dtypebuf_with_loss(self.library)})
            speeds = (figure(race.speed(name, count)) for name in ("plain", "loss"))
            yield row(" to ".join(pair), size(count), *speeds, times(race.ratio(["loss"], "plain")))

    def threads(self) -> Lines:
        yield heading("Elements per ns", "Elements", "One thread", "Two threads", "Ratio")
        for pair, count in self.cells([("f32", "bf16"), ("f32", "e4m3fn")], 4 * K, UNCACHED):
            job = Job(*pair, count)
            race = self.race({str(threads): job.dtypebuf(self.library, threads=threads) for threads in (1, 2)})
            speeds = (figure(race.speed(name, count)) for name in "12")
            yield row(" to ".join(pair), size(count), *speeds, times(race.ratio(["1"], "2")))

    def data(self) -> Lines:
        yield heading("Time over ordinary data's", "Elements", *awkward_data("f32", "f32"))
        for pair, count in self.cells(PAIRS, CACHED):
            kinds = awkward_data(*pair)
            jobs = {kind: Job(*pair, count, values) for kind, values in {"ordinary": normal(), **kinds}.items()}
            race = self.race({kind: job.dtypebuf(self.library) for kind, job in jobs.items()})
            yield row(" to ".join(pair), size(count), *(times(race.ratio([kind], "ordinary")) for kind in kinds))

    def scaling(self) -> Lines:
        counts = self.arguments.sizes or [UNCACHED, 10 * UNCACHED]
        yield heading("Elements per ns", *map(size, counts))
        for pair in self.pairs([("f32", "bf16"), ("bf16", "f32"), ("f32", "e4m3fn")]):
            race = self.race({size(count): Job(*pair, count).dtypebuf(self.library) for count in counts})
            yield row(" to ".join(pair), *(figure(race.speed(size(count), count)) for count in counts))


def parse_pair(text: str) -> Pair:
    source, target = text.split(":")
    if not {source, target} <= DTYPES.keys():
        raise ValueError
    return source, target


def parse_size(text: str) -> int:
    return int(text.rstrip("KM")) * {"K": K, "M": M}.get(text[-1], 1)


def main() -> None:
    names = ["machine", "peers", "calls", "one-element", "modes", "loss", "threads", "data", "scaling"]
    parser = report.race_parser(__doc__, names)
    parser.add_argument("--pairs", nargs="+", type=parse_pair, help="such as f32:bf16, in place of a table's own")
    parser.add_argument("--sizes", nargs="+", type=parse_size, help="such as 4096 64K 1M, in place of a table's own")
    parser.add_argument("--against", nargs="+", type=Path, default=[], help="other builds, to race beside the peers")
    arguments = parser.parse_args()
    tables = Tables(arguments)
    report.publish(
        {name: getattr(tables, name.replace("-", "_")) for name in names}, arguments.sections, arguments.record
    )


if __name__ == "__main__":
    main()
