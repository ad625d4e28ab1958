"""Checking the arguments that say how to convert."""

import functools
import operator
from typing import Any, Literal

from ._native import Options

Saturate = bool | Literal["finite"]
Rounding = Literal["nearest_even", "nearest_away", "toward_zero", "up", "down", "stochastic"]

# The library starts no more threads than the process has CPUs.
ALL_THREADS = 2**32 - 1


def integer(name: str, value: Any, lowest: int, highest: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} is {value!r}, but must be an integer") from None
    if not lowest <= number <= highest:
        raise ValueError(f"{name} is {number}, but must be from {lowest} to {highest}")
    return number


@functools.lru_cache(typed=True)
def checked_options(
    threads: int | None,
    saturate: Saturate = False,
    rounding: Rounding | None = None,
    seed: int = 0,
    first_index: int = 0,
) -> Options:
    if saturate not in (False, True, "finite"):
        raise ValueError(f"saturate is {saturate!r}, but must be False, True or 'finite'")
    return Options(
        bool(saturate),
        saturate == "finite",
        rounding,
        integer("seed", seed, 0, 2**64 - 1),
        integer("first_index", first_index, 0, 2**64 - 1),
        ALL_THREADS if threads is None else integer("threads", threads, 1, ALL_THREADS),
    )
