"""The README's table and chart."""

from bench.workloads.table import library

JOBS = [
    "ROC AUC",
    "average precision",
    "nDCG@10, 100k queries of 100",
    "log loss",
    "macro F1, 100 classes",
    "binary confusion matrix",
    "mean squared error",
]


def headline(timings):
    """For each job: its name, our seconds, scikit-learn's, and the other library's name and seconds."""
    by_name = {timing.job.name: timing for timing in timings}
    for name in JOBS:
        (_, sklearn), *others = (pair for pair in by_name[name].peers if pair[0].name != "one thread")
        other, seconds = min(others, key=lambda pair: pair[1])
        yield name, by_name[name].seconds, sklearn, other.name, seconds


def draw(rows, path):
    library("matplotlib").use("agg")
    pyplot = library("matplotlib.pyplot")
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "fastmetrics"})
    figure, ax = pyplot.subplots(figsize=(7.5, 3.8), layout="constrained")
    for shift, column, label in ((-0.2, 2, "scikit-learn"), (0.2, 4, "the fastest other library")):
        ratios = [row[column] / row[1] for row in rows]
        bars = ax.barh([place + shift for place in range(len(rows))], ratios, 0.38, label=label)
        ax.bar_label(bars, [f"{ratio:.3g}x" for ratio in ratios], padding=3, size=8)
    ax.set_yticks(range(len(rows)), [row[0].partition(",")[0] for row in rows])
    ax.set(xscale="log", xlabel="its time over that of fastmetrics, 10M rows")
    ax.set_xlim(1, 2 * ax.get_xlim()[1])
    ax.xaxis.set_major_formatter("{x:g}x")
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, loc="lower right")
    figure.savefig(path, metadata={"Date": None, "Creator": None})
