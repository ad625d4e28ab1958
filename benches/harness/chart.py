"""Draws throughput by size."""

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from race import Race

STYLES: dict[str, dict[str, Any]] = {
    "dtypebuf": {"color": "#d55e00", "linewidth": 2.4, "zorder": 3},
    "Highway": {"color": "#0072b2"},
    "NumKong": {"color": "#009e73"},
    "PyTorch": {"color": "#cc79a7"},
    "memcpy": {"color": "#888888", "linestyle": ":"},
}


def draw(panels: dict[str, dict[int, Race]], path: Path) -> None:
    # Text stays text and the ids stay the same, so that the file is small and changes only with the figures.
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9})
    figure = Figure(figsize=(2.5 * len(panels), 3), layout="constrained")
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (title, races) in zip(row, panels.items(), strict=True):
        for name, style in STYLES.items():
            speeds = {count: count / race.seconds(name) / 1e9 for count, race in races.items() if name in race}
            axes.loglog(list(speeds), list(speeds.values()), label=name, **style)
        axes.set(title=title, xlabel="Elements")
        axes.minorticks_off()
        axes.set_xticks([1 << 10, 1 << 14, 1 << 18, 1 << 22, 1 << 26], ["1K", "16K", "256K", "4M", "64M"])
        axes.yaxis.set_major_locator(matplotlib.ticker.LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.grid(axis="y", color="#e5e5e5")
        axes.spines[["top", "right"]].set_visible(False)
    row[0].set_ylabel("Elements per ns")
    figure.legend(*row[0].get_legend_handles_labels(), loc="outside lower center", ncols=len(STYLES), frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
