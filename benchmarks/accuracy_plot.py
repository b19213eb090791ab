"""Draws the figure of error against memory that the docs show."""

from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib import rc_context
from matplotlib.figure import Figure

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "accuracy.svg"
_COLOURS = ["#0072b2", "#009e73", "#d55e00", "#cc79a7", "#e69f00", "#222222", "#777777", "#56b4e9"]
_MARKERS = "osD^vx+*"
_LINEAR_BELOW = 0.01
"""A logarithmic axis could not show an error of 0."""


class Panel(NamedTuple):
    title: str
    errors: Mapping[str, Sequence[float]]
    """For each sketch, one for each size."""
    exact_bytes: int


def size_label(memory: int) -> str:
    return f"{memory >> 20} MiB" if memory >> 20 else f"{memory >> 10} KiB"


def draw(panels: Sequence[Panel], sizes: Sequence[int], dashed: Container[str]) -> None:
    figure = Figure(figsize=(10, 8), layout="constrained")
    for axes, panel in zip(figure.subplots(len(panels) // 2, 2).flat, panels, strict=True):
        for (name, errors), colour, marker in zip(panel.errors.items(), _COLOURS, _MARKERS, strict=True):
            axes.plot(sizes, errors, "--" if name in dashed else "-", color=colour, marker=marker, ms=5, label=name)
        axes.plot(panel.exact_bytes, 0, "kP", ms=9, clip_on=False, label="exact hash table")
        axes.set_xscale("log")
        axes.set_yscale("symlog", linthresh=_LINEAR_BELOW, linscale=0.5)
        axes.set_xticks(sizes, [size_label(memory) for memory in sizes])
        axes.yaxis.set_major_formatter("{x:,g}")
        axes.set(title=panel.title, ylim=(0, 2 * max(map(max, panel.errors.values()))))
        axes.minorticks_off()
        axes.grid(color="#e5e5e5")
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    PICTURE.parent.mkdir(parents=True, exist_ok=True)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "flowcube"}):
        figure.savefig(PICTURE, metadata={"Date": None})
