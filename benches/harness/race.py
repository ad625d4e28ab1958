"""The method: contenders take turns, each keeps its best time in a run, and a figure is the median over the runs."""

import ctypes
import functools
import statistics
import time
import timeit
from collections.abc import Callable, Iterable
from typing import Any

from native import build_helper, word

# Makes some number of calls and returns the seconds that they took.
Timer = Callable[[int], float]
# Long enough to drown the clock's own cost, and short enough that most batches are not interrupted.
BATCH_SECONDS = 100e-6
# Long enough that the caches and the clock frequency no longer depend on who ran before.
TURN_SECONDS = 3e-3
MIN_ROUNDS = 3


@functools.cache
def stopwatch() -> Any:
    time_calls = ctypes.CDLL(str(build_helper("stopwatch.c"))).time_calls
    time_calls.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_double, ctypes.c_size_t]
    time_calls.restype = ctypes.c_double
    return time_calls


def c_timer(function: Any, *arguments: Any, real: float = 0) -> Timer:
    """Times a C function from a C loop. `real` is its floating-point argument, if it has one."""
    return lambda calls: float(stopwatch()(function, (ctypes.c_size_t * 7)(*map(word, arguments)), real, calls))


def python_timer(work: Callable[[], object]) -> Timer:
    return timeit.Timer(work).timeit


def best_of_turn(timer: Timer, calls: int) -> float:
    end = time.perf_counter() + TURN_SECONDS
    best = timer(calls)
    while time.perf_counter() < end:
        best = min(best, timer(calls))
    return best / calls


def batch_size(timer: Timer) -> int:
    calls = 1
    while (seconds := best_of_turn(timer, calls)) * calls < BATCH_SECONDS / 2:
        calls = int(BATCH_SECONDS / max(seconds, 1e-9))
    return calls


class Race:
    """Seconds per call of each contender in each run. A contender with several timers counts with the fastest."""

    def __init__(self, contenders: dict[str, list[Timer]], runs: int, run_seconds: float = 0.3) -> None:
        entries = [(name, timer, batch_size(timer)) for name, timers in contenders.items() for timer in timers]
        self.runs: list[dict[str, float]] = []
        for _ in range(runs):
            best: dict[str, float] = {}
            end, rounds = time.perf_counter() + run_seconds, 0
            while rounds < MIN_ROUNDS or time.perf_counter() < end:
                for name, timer, calls in entries:
                    best[name] = min(best.get(name, float("inf")), best_of_turn(timer, calls))
                rounds += 1
            self.runs.append(best)

    def __contains__(self, name: str) -> bool:
        return name in self.runs[0]

    def seconds(self, name: str) -> float:
        return statistics.median(run[name] for run in self.runs)

    def ratio(self, names: Iterable[str], base: str) -> float:
        """The time of the fastest of `names` that took part, in units of the time of `base`."""
        present = [name for name in names if name in self]
        return statistics.median(min(run[name] for name in present) / run[base] for run in self.runs)

    def subtract(self, overhead: str, name: str) -> None:
        for run in self.runs:
            run[name] -= run[overhead]
