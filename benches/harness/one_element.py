"""What dtb_convert takes for one element, over many pairs of types, beside NumKong's call from f32 to f16."""

import statistics

import numpy as np
from arrays import DTYPES, code, empty, packed
from contenders import SKEW, Job
from native import CONSTANTS, Library, struct
from race import Timer, c_timer, stopwatch
from report import Lines, figure, heading, row, times

OPTIONS: dict[str, dict[str, int] | None] = {
    "No options": None,
    "Default options": {},
    "Saturating": {"overflow": CONSTANTS["OVERFLOW_SATURATE"]},
    "Nearest away": {"rounding": CONSTANTS["ROUND_NEAREST_AWAY"]},
    "Stochastic": {"rounding": CONSTANTS["ROUND_STOCHASTIC"]},
    "Big-endian source": {"src_byte_order": CONSTANTS["ORDER_BIG"]},
}
CALLS, TRIES = 1000, 4


def nanoseconds(timers: dict[str, Timer], passes: int) -> dict[str, float]:
    """There are too many for a race, so each keeps its best of a few batches in each of a few passes."""
    best = dict.fromkeys(timers, float("inf"))
    for _ in range(passes):
        for name, timer in timers.items():
            best[name] = min(best[name], *(timer(CALLS) / CALLS * 1e9 for _ in range(TRIES)))
    return best


def table(library: Library, pairs: list[tuple[str, str]], runs: int) -> Lines:
    sources, dst = empty(64 * len(DTYPES), "u8"), empty(8, "u8", SKEW)
    src = dict(zip(DTYPES, sources.reshape(-1, 64), strict=True))
    ours: dict[str, Timer] = {}
    for name, dtype in DTYPES.items():
        three = packed(np.array([3.0]).astype(dtype), name)
        # Little-endian, then big-endian.
        src[name][: three.size], src[name][8 : 8 + three.size] = three, three[::-1]
    for title, fields in OPTIONS.items():
        options = 0 if fields is None else struct("dtb_convert_options", **fields)
        for source, target in pairs:
            element = src[source][8 if fields and "src_byte_order" in fields else 0 :]
            arguments = element, code(source), 1, dst, code(target), options
            library.check(library.c.dtb_convert, *arguments)
            ours[f"{title}: {source} to {target}"] = c_timer(library.c.dtb_convert, *arguments)
    others = {name: c_timer(stopwatch()[name]) for name in ("read_nothing", "read_float_control")}
    best = nanoseconds(ours | others | {"NumKong": Job("f32", "f16", 1).numkong()}, 3 * runs)
    read = max(best["read_float_control"] - best["read_nothing"], 0)

    yield heading(f"ns, over {len(pairs)} pairs", "Fastest", "Median", "Slowest", "Which is", "Its ratio")
    for title in OPTIONS:
        durations = {" to ".join(pair): best[f"{title}: {pair[0]} to {pair[1]}"] for pair in pairs}
        slowest = max(durations, key=durations.__getitem__)
        figures = (figure(pick(durations.values())) for pick in (min, statistics.median, max))
        yield row(title, *figures, slowest, times(best["NumKong"] / durations[slowest]))
    yield ""
    yield f"NumKong's call takes {figure(best['NumKong'])} ns. A read of the FPU's controls takes {figure(read)} ns."
