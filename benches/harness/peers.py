"""Races dtypebuf's conversions with Highway, NumKong, PyTorch and memcpy, and with their own default settings."""

import argparse
import functools
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import report
from arrays import DTYPES, PERIOD, Array, K, M, normal, smallest_normal
from contenders import CONVERTERS, Job, describe_peers
from native import CONSTANTS, ROOT, TARGET, Library
from race import Race
from report import Lines, at_least, at_most, figure, heading, row, size

Pair = tuple[str, str]
PEERS = ["Highway", "NumKong", "PyTorch"]
NARROWING = [("f32", "bf16"), ("f32", "f16"), ("f32", "e4m3fn")]
CACHED, UNCACHED = (4 * K, 64 * K, M), 64 * M
# Our speed over the best peer's, by size.
TARGETS = {
    ("f32", "bf16"): dict.fromkeys(CACHED, 1.1) | {UNCACHED: 1.2},
    ("f32", "f16"): dict.fromkeys(CACHED, 0.95) | {UNCACHED: 1.15},
    ("f16", "f32"): dict.fromkeys(CACHED, 0.95) | {UNCACHED: 1.45},
    ("bf16", "f32"): dict.fromkeys(CACHED, 0.95) | {UNCACHED: 1.45},
    ("f32", "e4m3fn"): dict.fromkeys(CACHED, 3.3) | {UNCACHED: 2},
    ("e4m3fn", "f32"): dict.fromkeys(CACHED, 2.7) | {UNCACHED: 1.6},
    ("f64", "f16"): {64 * K: 0.75, UNCACHED: 1},
    ("f64", "bf16"): {64 * K: 0.75, UNCACHED: 1},
}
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
        self.race_peers = functools.cache(self.race_peers_afresh)

    def cells(self, pairs: list[Pair], *sizes: int) -> Iterator[tuple[Pair, int]]:
        return itertools.product(self.arguments.pairs or pairs, self.arguments.sizes or sizes)

    def race_peers_afresh(self, pair: Pair, count: int) -> Race:
        job = Job(*pair, count)
        builds = {name: job.dtypebuf(library) for name, library in self.builds.items()}
        return self.race(builds | job.peers() | {"memcpy": job.memcpy()})

    def machine(self) -> Lines:
        cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        yield f"{cpu[1] if cpu else os.uname().machine}, {os.cpu_count()} cores, `{self.library.cpu_path}` path."
        yield f"{describe_peers()}."

    def peers(self) -> Lines:
        names = [*self.builds, *PEERS, "memcpy"]
        yield heading("Elements per ns", "Elements", *names, "Ratio", "Target")
        for pair in self.arguments.pairs or TARGETS:
            targets = TARGETS.get(pair, dict.fromkeys([64 * K]))
            for count in self.arguments.sizes or targets:
                race = self.race_peers(pair, count)
                speeds = (figure(count / race.seconds(name) / 1e9) if name in race else "" for name in names)
                ratio = race.ratio(PEERS, "dtypebuf")
                yield row(" to ".join(pair), size(count), *speeds, *at_least(ratio, targets.get(count)))

    def calls(self) -> Lines:
        names = [*self.builds, *PEERS]
        yield heading("ns per call", "Elements", *names, "Against NumKong", "Target")
        for pair, count in self.cells(CONVERTERS, 1, 16):
            race = self.race_peers(pair, count)
            times = (figure(race.seconds(name) * 1e9) if name in race else "" for name in names)
            yield row(" to ".join(pair), count, *times, *at_least(race.ratio(["NumKong"], "dtypebuf"), 1))

    def modes(self) -> Lines:
        yield heading("Time over the default's", "Elements", *(mode.capitalize() for mode in MODES))
        for pair, count in self.cells(NARROWING, 64 * K):
            job = Job(*pair, count)
            race = self.race({name: job.dtypebuf(self.library, **MODES.get(name, {})) for name in ["default", *MODES]})
            ratios = (at_most(race.ratio([mode], "default"), 5 if mode == "stochastic" else 3) for mode in MODES)
            yield row(" to ".join(pair), size(count), *(f"{ratio} ({target})" for ratio, target in ratios))

    def loss(self) -> Lines:
        yield heading("Elements per ns", "Elements", "Plain", "With the loss report", "Time", "Target")
        for pair, count in self.cells([("f32", "bf16")], *CACHED, UNCACHED):
            job = Job(*pair, count)
            race = self.race({"plain": job.dtypebuf(self.library), "loss": job.dtypebuf_with_loss(self.library)})
            speeds = (figure(count / race.seconds(name) / 1e9) for name in ("plain", "loss"))
            target = 2 if count >= UNCACHED else 5
            yield row(" to ".join(pair), size(count), *speeds, *at_most(race.ratio(["loss"], "plain"), target))

    def threads(self) -> Lines:
        yield heading("Elements per ns", "Elements", "One thread", "Two threads", "Ratio", "Target")
        for pair, count in self.cells([("f32", "bf16"), ("f32", "e4m3fn")], 4 * K, UNCACHED):
            job = Job(*pair, count)
            race = self.race({str(threads): job.dtypebuf(self.library, threads=threads) for threads in (1, 2)})
            speeds = (figure(count / race.seconds(name) / 1e9) for name in "12")
            target = 1.25 if count >= UNCACHED else None
            yield row(" to ".join(pair), size(count), *speeds, *at_least(race.ratio(["1"], "2"), target))

    def data(self) -> Lines:
        yield heading("Time over ordinary data's", "Elements", *awkward_data("f32", "f32"))
        for pair, count in self.cells(list(TARGETS), 64 * K):
            kinds = awkward_data(*pair)
            jobs = {kind: Job(*pair, count, values) for kind, values in {"ordinary": normal(), **kinds}.items()}
            race = self.race({kind: job.dtypebuf(self.library) for kind, job in jobs.items()})
            yield row(" to ".join(pair), size(count), *(f"{figure(race.ratio([kind], 'ordinary'))}x" for kind in kinds))

    def scaling(self) -> Lines:
        counts = self.arguments.sizes or [UNCACHED, 10 * UNCACHED]
        yield heading("Elements per ns", *map(size, counts))
        pairs: list[Pair] = self.arguments.pairs or [("f32", "bf16"), ("bf16", "f32"), ("f32", "e4m3fn")]
        for pair in pairs:
            race = self.race({size(count): Job(*pair, count).dtypebuf(self.library) for count in counts})
            yield row(" to ".join(pair), *(figure(count / race.seconds(size(count)) / 1e9) for count in counts))

    def chart(self) -> Lines:
        import chart  # Loading matplotlib takes longer than measuring a cell.

        panels: dict[str, dict[int, Race]] = {}
        for pair, count in self.cells([*NARROWING, ("bf16", "f32")], *(4**n * K for n in range(9))):
            panels.setdefault(" to ".join(pair), {})[count] = self.race_peers(pair, count)
        path = ROOT / "docs/throughput.svg" if self.arguments.record else TARGET / "bench/throughput.svg"
        chart.draw(panels, path)
        yield f"![Throughput by size, against the peers]({os.path.relpath(path, ROOT / 'docs')})"


def parse_pair(text: str) -> Pair:
    source, target = text.split(":")
    if not {source, target} <= DTYPES.keys():
        raise ValueError
    return source, target


def parse_size(text: str) -> int:
    return int(text.rstrip("KM")) * {"K": K, "M": M}.get(text[-1], 1)


def main() -> None:
    names = ["machine", "peers", "calls", "modes", "loss", "threads", "data", "scaling", "chart"]
    parser = report.race_parser(__doc__, names)
    parser.add_argument("--pairs", nargs="+", type=parse_pair, help="such as f32:bf16, in place of a table's own")
    parser.add_argument("--sizes", nargs="+", type=parse_size, help="such as 4096 64K 1M, in place of a table's own")
    parser.add_argument("--against", nargs="+", type=Path, default=[], help="other builds, to race beside the peers")
    arguments = parser.parse_args()
    tables = Tables(arguments)
    report.publish({name: getattr(tables, name) for name in names}, arguments.sections, arguments.record)


if __name__ == "__main__":
    main()
