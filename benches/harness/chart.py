"""Draws error against speed."""

from pathlib import Path
from typing import NamedTuple

import matplotlib
from matplotlib.figure import Figure

COLOURS = {"dtypebuf, searched": "#d55e00", "dtypebuf, default rule": "#009e73", "ggml": "#0072b2"}


class Point(NamedTuple):
    maker: str
    speed: float
    error: float


def draw(formats: dict[str, tuple[Point, Point]], path: Path) -> None:
    """A line joins each format's two points, and its name stands beside the first."""
    # Text stays text and the ids stay the same, so that the file is small and changes only with the figures.
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9})
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, points in formats.items():
        axes.plot([p.speed for p in points], [p.error for p in points], color="#bbbbbb", linewidth=1)
        # A name goes to the left where a point on the right would cover it.
        _, speed, error = points[0]
        is_crowded = any(other.speed > speed and abs(other.error - error) < 0.004 for other, _ in formats.values())
        offset, side = ((-7, -7), "right") if is_crowded else ((7, -7), "left")
        axes.annotate(name, (speed, error), offset, textcoords="offset points", horizontalalignment=side)
    for maker, colour in COLOURS.items():
        made = [point for points in formats.values() for point in points if point.maker == maker]
        axes.scatter([p.speed for p in made], [p.error for p in made], color=colour, label=maker, zorder=3)
    axes.set(xscale="log", xlabel="Million weights a second, on one core", ylabel="Error (less is better)")
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.yaxis.set_major_formatter("{x:.0%}")
    axes.yaxis.set_major_locator(matplotlib.ticker.MultipleLocator(0.01))
    axes.grid(color="#eeeeee")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
