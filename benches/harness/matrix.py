"""Races every pair of different types with numpy and ml_dtypes, and the narrowest types with memcpy too."""

import argparse
import itertools
import statistics
import sys

import numpy as np
import report
from arrays import DTYPES, PERIOD, M, code, in_range
from contenders import Job, memcpy
from native import Library
from race import Race
from report import Lines, figure, heading, row, size, times

Pair = tuple[str, str]
WORST_SHOWN = 5
NARROWEST = list(itertools.product(["f32", "f16", "bf16"], ["i4", "u4", "e2m1", "e2m3", "e3m2", "e8m0"]))


class Tables:
    """A method for each table."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments, self.library = arguments, Library(arguments.library)

    def race(self, pair: Pair, count: int, peer: str) -> Race:
        job = Job(*pair, count, in_range(*pair))
        peers = job.numpy() if peer == "numpy" else {"memcpy": memcpy(job.src, job.dst)}
        race = Race({"dtypebuf": job.dtypebuf(self.library), **peers}, self.arguments.runs, run_seconds=0)
        if peer == "numpy":
            race.subtract("overhead", "numpy")
        return race

    def matrix(self) -> Lines:
        if set(map(code, DTYPES)) != {number for number in range(256) if self.library.c.dtb_dtype_bits(number)}:
            sys.exit("the types in arrays.py are not the library's")
        sources, targets = self.arguments.sources, self.arguments.targets
        races: dict[Pair, Race] = {}
        ratios: dict[Pair, float] = {}
        yield heading("From \\ to", *targets)
        for source in filter(self.arguments.rows.search, sources):
            for pair in itertools.product([source], targets):
                if pair[1] != source and np.can_cast(DTYPES[source], DTYPES[pair[1]], "unsafe"):
                    races[pair] = self.race(pair, PERIOD, "numpy")
                    ratios[pair] = races[pair].ratio(["numpy"], "dtypebuf")
            yield row(source, *(figure(ratios[source, to]) if (source, to) in ratios else "" for to in targets))

        yield ""
        yield heading("Elements per ns", "dtypebuf", "numpy", "Ratio")
        yield row(f"Geometric mean of {len(ratios)} pairs", "", "", times(statistics.geometric_mean(ratios.values())))
        for rank, pair in enumerate(sorted(ratios, key=ratios.__getitem__)):
            if rank < WORST_SHOWN or ratios[pair] < 1:
                speeds = (figure(races[pair].speed(name, PERIOD)) for name in ("dtypebuf", "numpy"))
                yield row(" to ".join(pair), *speeds, times(ratios[pair]))

    def both_ways(self, count: int, peer: str) -> Lines:
        yield heading(f"Elements per ns, at {size(count)}", "Narrowing", peer, "Ratio", "Widening", peer, "Ratio")
        for wide, narrow in NARROWEST:
            if self.arguments.rows.search(title := f"{wide} and {narrow}"):
                cells = []
                for race in self.race((wide, narrow), count, peer), self.race((narrow, wide), count, peer):
                    cells += [figure(race.speed(name, count)) for name in ("dtypebuf", peer)]
                    cells.append(times(race.ratio([peer], "dtypebuf")))
                yield row(title, *cells)


def main() -> None:
    parser = report.race_parser(__doc__, ["matrix", "narrowest", "narrowest-large"])
    for option in ("--sources", "--targets"):
        parser.add_argument(option, nargs="+", choices=DTYPES, default=DTYPES, metavar="TYPE", help="such as u8 e5m2")
    arguments = parser.parse_args()
    tables = Tables(arguments)
    sections = {
        "matrix": tables.matrix,
        "narrowest": lambda: tables.both_ways(PERIOD, "numpy"),
        "narrowest-large": lambda: tables.both_ways(64 * M, "memcpy"),
    }
    report.publish(sections, arguments.sections, arguments.record)


if __name__ == "__main__":
    main()
