"""Writes reference.md from the package's own signatures and docstrings."""

import inspect
from collections import defaultdict
from pathlib import Path

import fastmetrics as fm
from fastmetrics.metrics.catalog import REGISTRY

PAGE = Path(__file__).with_name("reference.md")
SECTIONS = {
    "Drivers and results": ("fastmetrics.evaluation",),
    "With scikit-learn": ("fastmetrics.integrations",),
    "Metric functions": ("fastmetrics.metrics",),
    "Threads": ("fastmetrics._runtime",),
}


def row(name, thing):
    summary = " ".join(inspect.getdoc(thing).split("\n\n")[0].split()).replace("|", "\\|")
    if inspect.isclass(thing) and name not in ("Evaluator", "LeaveLastOut"):
        return f"| `{name}` | {summary} |"
    signature = inspect.signature(thing)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return f"| `{name}{inspect.Signature(bare)}` | {summary} |"


def page():
    sections, theirs = defaultdict(list), []
    for name in fm.__all__:
        thing = getattr(fm, name)
        if inspect.ismodule(thing):
            continue
        title = next((t for t, homes in SECTIONS.items() if thing.__module__.startswith(homes)), None)
        (sections[title] if title else theirs).append(row(name, thing) if title else f"`{name}`")
    for module in ("text", "plot"):
        found = getattr(fm, module)
        sections[f"fastmetrics.{module}"] = [row(name, getattr(found, name)) for name in found.__all__]
    lines = [
        "# Reference",
        "",
        "Made by `python docs/make_reference.py`. `help()` gives each name's full text.",
    ]
    for title in [*SECTIONS, "fastmetrics.text", "fastmetrics.plot"]:
        lines += ["", f"## {title}", "", "| Name | What it is |", "| --- | --- |", *sections[title]]
    lines += ["", "## Handed on to scikit-learn", "", ", ".join(theirs) + ", and the module `pairwise`."]
    lines += ["", "`fastmetrics.cluster` has the clustering scores under their usual module name."]
    lines += ["", "## Metrics", "", "Names for `evaluate` and the other drivers. Set options with `metric`."]
    lines += ["", "| Name | Needs | Better | Options |", "| --- | --- | --- | --- |"]
    for name, found in sorted(REGISTRY.items()):
        needs = found.input + (", query" if found.unit == "query" else "")
        better = "higher" if found.greater_is_better else "lower"
        lines.append(f"| `{name}` | {needs} | {better} | {', '.join(found.option_names)} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
