"""Races every pair of different types with numpy and ml_dtypes, at 65,536 elements."""

import argparse
import functools
import itertools
import statistics

import numpy as np
import report
from arrays import DTYPES, PERIOD, Array, normal
from contenders import Job
from native import Library
from race import Race, python_timer
from report import Lines, at_least, figure, heading, row

WORST_SHOWN = 5


def in_range(source: str, target: str) -> Array:
    """Ordinary values that both types can hold."""
    if source == "bool":
        return normal() > 0
    values: Array = np.clip(25 * normal(), -100, 100)
    return np.abs(values) if source.startswith("u") or target.startswith("u") else values


def race_numpy(library: Library, source: str, target: str, runs: int) -> Race:
    """numpy is forgiven what a call with one element costs it; dtypebuf is not."""
    job = Job(source, target, PERIOD, in_range(source, target))
    whole = python_timer(functools.partial(np.copyto, job.dst, job.src, "unsafe"))
    one = python_timer(functools.partial(np.copyto, job.dst[:1], job.src[:1], "unsafe"))
    race = Race({"dtypebuf": job.dtypebuf(library), "numpy": [whole], "overhead": [one]}, runs, run_seconds=0)
    race.subtract("overhead", "numpy")
    return race


def matrix(arguments: argparse.Namespace) -> Lines:
    library = Library(arguments.library)
    races: dict[tuple[str, str], Race] = {}
    ratios: dict[tuple[str, str], float] = {}
    yield heading("From \\ to", *arguments.targets)
    for source in arguments.sources:
        for pair in itertools.product([source], [target for target in arguments.targets if target != source]):
            races[pair] = race_numpy(library, *pair, arguments.runs)
            ratios[pair] = races[pair].ratio(["numpy"], "dtypebuf")
        yield row(source, *(figure(ratios[source, target]) if target != source else "" for target in arguments.targets))

    yield ""
    yield heading("Elements per ns", "dtypebuf", "numpy", "Ratio", "Target")
    yield row(
        f"Geometric mean of {len(ratios)} pairs", "", "", *at_least(statistics.geometric_mean(ratios.values()), 7)
    )
    for rank, pair in enumerate(sorted(ratios, key=ratios.__getitem__)):
        if rank < WORST_SHOWN or ratios[pair] < 0.9:
            speeds = (figure(PERIOD / races[pair].seconds(name) / 1e9) for name in ("dtypebuf", "numpy"))
            yield row(" to ".join(pair), *speeds, *at_least(ratios[pair], 0.9))


def main() -> None:
    parser = report.race_parser(__doc__, ["matrix"])
    for option in ("--sources", "--targets"):
        parser.add_argument(option, nargs="+", choices=DTYPES, default=DTYPES, metavar="TYPE", help="such as u8 e5m2")
    arguments = parser.parse_args()
    report.publish({"matrix": lambda: matrix(arguments)}, arguments.sections, arguments.record)


if __name__ == "__main__":
    main()
