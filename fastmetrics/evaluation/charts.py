"""The few kinds of picture that results draw, with matplotlib."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastmetrics._runtime.problems import require
from fastmetrics._runtime.types import Array

_MAX_NAMED_ROWS = 40
_MAX_LABEL = 40


def text(value: Any) -> str:
    """A user's name for something, which matplotlib must not read as mathematics."""
    shown = str(value)
    shown = shown if len(shown) <= _MAX_LABEL else shown[: _MAX_LABEL - 1] + "…"
    return "".join(c if c.isprintable() else " " for c in shown).replace("$", r"\$")


def _subplots(n_panels: int, width: float, height: float) -> Any:
    pyplot = require("matplotlib.pyplot", "matplotlib", "Drawing")
    columns = min(n_panels, 3)
    rows = -(-n_panels // columns)
    figure = pyplot.figure(figsize=(width * columns, height * rows), layout="constrained")
    return [figure.add_subplot(rows, columns, i + 1) for i in range(n_panels)]


def axes(ax: Any, width: float = 5.2, height: float = 4.0) -> Any:
    """The caller's axes, or those of a new figure."""
    ax = _subplots(1, width, height)[0] if ax is None else ax
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    return ax


def panels(keys: Sequence[str], draw: Callable[[str, Any], Any], ax: Any) -> Any:
    """Call `draw(key, axes)` for each metric. Returns the axes, as a list if there are several."""
    if len(keys) == 1:
        return draw(keys[0], ax)
    if ax is not None:
        raise ValueError(f"One set of axes shows one metric; name one of {list(keys)}.")
    return [draw(key, panel) for key, panel in zip(keys, _subplots(len(keys), 4.4, 3.6), strict=True)]


def points(names: Sequence[Any], values: Any, ends: Any, title: str, ax: Any) -> Any:
    """A dot for each name, from the top down, with a line over its interval."""
    ax = axes(ax, height=min(1.3 + 0.28 * len(names), 9))
    places, many = np.arange(len(names)), len(names) > _MAX_NAMED_ROWS
    if ends is not None:
        ax.hlines(places, *ends, color="C0", linewidth=0.5 if many else 2, alpha=0.6)
    ax.plot(values, places, "o", color="C0", markersize=2 if many else 6)
    named = places[:: -(-len(names) // _MAX_NAMED_ROWS * (2 if many else 1))]
    ax.set_yticks(named, [text(names[i]) for i in named])
    ax.set(ylim=(len(names) - 0.4, -0.6), xlabel=text(title))
    ax.locator_params(axis="x", nbins=5)
    ax.grid(axis="x", alpha=0.3)
    return ax


def fold_scores(scores: Array, mean: float, ends: Any, title: str, ax: Any) -> Any:
    ax = axes(ax)
    ax.plot(np.arange(1, len(scores) + 1), scores, "o", color="C0", markersize=6 if len(scores) < 50 else 2)
    ax.axhline(mean, color="C1", label="mean")
    ax.axhspan(*ends[:2], color="C1", alpha=0.15, linewidth=0, label=ends[2])
    ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="fold", ylabel=text(title))
    ax.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    return ax


def bands(x: Sequence[Any], lines: dict[str, tuple[Array, Array]], titles: tuple[str, str], ax: Any) -> Any:
    """A line for each mean, in a band of one standard deviation."""
    ax, places = axes(ax), np.asarray(x, object)
    if all(isinstance(value, int | float | np.number) and not isinstance(value, bool) for value in x):
        places = places.astype(float)
        if places.min() > 0 and places.max() / places.min() >= 100:
            ax.set_xscale("log")
    else:
        places = np.arange(len(x))
        ax.set_xticks(places, [text(value) for value in x])
    order = np.argsort(places)
    for label, (mean, std) in lines.items():
        ax.plot(places[order], mean[order], "o-", markersize=4, label=label)
        ax.fill_between(places[order], (mean - std)[order], (mean + std)[order], alpha=0.2)
    ax.set(xlabel=text(titles[0]), ylabel=text(titles[1]))
    ax.grid(alpha=0.3)
    ax.legend(frameon=False)
    return ax
