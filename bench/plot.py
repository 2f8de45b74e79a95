"""The manual's plots."""

import math
import statistics
from pathlib import Path
from typing import Any, Mapping, Sequence

from matplotlib import rcParams, ticker
from matplotlib.figure import Figure

OURS, OTHERS = "#1f6fb2", "#a6adb5"
rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "pool_manager", "font.size": 9,
                 "axes.spines.top": False, "axes.spines.right": False, "axes.titlesize": 9})


def _panels(count: int, columns: int, height: float) -> tuple[Any, list[Any]]:
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(9, rows * height), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def bars(path: Path, panels: Mapping[str, Mapping[str, Sequence[float]]], ours: str) -> None:
    """A panel for each title, with the median and range of each variant."""
    figure, axes = _panels(len(panels), 2, 1.7)
    for axis, (title, samples) in zip(axes, panels.items()):
        medians = [statistics.median(values) for values in samples.values()]
        axis.barh(list(samples), medians, color=[OURS if n == ours else OTHERS for n in samples])
        for name, values in samples.items():
            axis.plot([min(values), max(values)], [name, name], color="black", linewidth=1)
        axis.set_title(title, loc="left")
        axis.invert_yaxis()
    figure.savefig(path, metadata={"Date": None})


def sweeps(path: Path, panels: Mapping[str, tuple[Mapping[int, float], Sequence[int]]]) -> None:
    """A panel for each load: throughput by pool size, and the sizes that were recommended."""
    figure, axes = _panels(len(panels), 5, 2.0)
    for axis, (title, (rates, advised)) in zip(axes, panels.items()):
        shares = {size: 100 * rate / max(rates.values()) for size, rate in rates.items()}
        axis.axhline(90, color=OTHERS, linewidth=0.8, linestyle="--")
        axis.plot(list(shares), list(shares.values()), color="dimgray", marker=".", linewidth=1)
        axis.plot(advised, [shares[size] for size in advised], "o", color=OURS)
        axis.set(xscale="log", ylim=(0, 105))
        axis.set_title(title, loc="left")
        axis.xaxis.set_major_locator(ticker.LogLocator(base=4))
        axis.xaxis.set_major_formatter("{x:g}")
        axis.minorticks_off()
    figure.supxlabel("pool size; recommended sizes in blue", fontsize=9)
    figure.supylabel("% of the best throughput", fontsize=9)
    figure.savefig(path, metadata={"Date": None})
