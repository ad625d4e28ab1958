"""The method: contenders take turns, each keeps its best time in a run, and a figure is the median over the runs."""

import ctypes
import functools
import math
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
MIN_ROUNDS = 2


@functools.cache
def stopwatch() -> ctypes.CDLL:
    helper = ctypes.CDLL(str(build_helper("stopwatch.c")))
    helper.time_calls.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_double, ctypes.c_size_t]
    helper.time_calls.restype = ctypes.c_double
    return helper


def c_timer(function: Any, *arguments: Any, real: float = 0) -> Timer:
    """Times a C function from a C loop. `real` is its floating-point argument, if it has one."""
    words = (ctypes.c_size_t * 10)(*map(word, arguments))
    return lambda calls: float(stopwatch().time_calls(function, words, len(arguments), real, calls))


def python_timer(work: Callable[[], object]) -> Timer:
    return timeit.Timer(work).timeit


class Runner:
    """Sizes each batch from the best time so far. One call's time would not do, since it may hold a page fault."""

    def __init__(self, timer: Timer) -> None:
        self.timer, self.calls = timer, 1

    def take_turn(self) -> float:
        """The best seconds per call."""
        end, best = time.perf_counter() + TURN_SECONDS, math.inf
        while best == math.inf or time.perf_counter() < end:
            best = min(best, self.timer(self.calls) / self.calls)
            self.calls = max(self.calls, int(BATCH_SECONDS / max(best, 1e-9)))
        return best


class Race:
    """Seconds per call of each contender in each run. A contender with several timers counts with the fastest."""

    def __init__(self, contenders: dict[str, list[Timer]], runs: int, run_seconds: float = 0.15) -> None:
        runners = [(name, Runner(timer)) for name, timers in contenders.items() for timer in timers]
        self.runs: list[dict[str, float]] = []
        for _ in range(runs):
            best: dict[str, float] = {}
            end, rounds = time.perf_counter() + run_seconds, 0
            while rounds < MIN_ROUNDS or time.perf_counter() < end:
                for name, runner in runners:
                    best[name] = min(best.get(name, math.inf), runner.take_turn())
                rounds += 1
            self.runs.append(best)

    def __contains__(self, name: str) -> bool:
        return name in self.runs[0]

    def seconds(self, name: str) -> float:
        return statistics.median(run[name] for run in self.runs)

    def speed(self, name: str, count: int) -> float:
        """Elements per nanosecond."""
        return count / self.seconds(name) / 1e9

    def ratio(self, names: Iterable[str], base: str) -> float:
        """The time of the fastest of `names` that took part, in units of the time of `base`."""
        return min(self.seconds(name) for name in names if name in self) / self.seconds(base)

    def subtract(self, overhead: str, name: str) -> None:
        for run in self.runs:
            run[name] -= run[overhead]
