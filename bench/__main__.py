"""`python -m bench` measures every workload and rewrites the tables of docs/performance.md.

Name sections to measure only those. `--match TEXT` prints the matching jobs and writes nothing.
"""

import argparse
import os
import platform
import re
import statistics
import subprocess
import sys
import warnings
from importlib.metadata import version
from pathlib import Path

import numpy as np
from llvmlite.binding import get_host_cpu_features

from bench import headline, scaling
from bench.measure import STARTUP, race
from bench.workloads import SECTIONS
from tests import calibration

PAGE = Path(__file__).resolve().parents[1] / "docs" / "performance.md"
ALL_SECTIONS = {**SECTIONS, "Start-up": STARTUP}
TINY_SECONDS = 15e-6


def duration(seconds):
    value, unit = (
        (seconds, "s")
        if seconds >= 1
        else (seconds * 1e3, "ms")
        if seconds >= 1e-3
        else (seconds * 1e6, "µs")
    )
    return f"{value:.3g} {unit}" if value < 999 else f"{value:.0f} {unit}"


def times(ratio):
    return f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.3g}x" if ratio >= 1 else f"{ratio:.2f}x"


def rows(timing):
    first = [timing.job.name, duration(timing.seconds)]
    if not timing.peers:
        yield [*first, "", "", "", ""]
    for peer, seconds in timing.peers:
        ratio = seconds / timing.seconds
        goal = (
            ""
            if peer.target is None
            else times(peer.target) + ("" if ratio >= peer.target else " **missed**")
        )
        yield [*first, peer.name, duration(seconds), times(ratio), goal]
        first = ["", ""]
    if timing.reading is not None:
        yield [*first, "reading alone", duration(timing.reading), times(timing.reading / timing.seconds), ""]


def table(header, body):
    return "\n".join("| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *body])


def grid_cell(timing, ratio):
    """A ratio under 2x is marked with its excuse, or made bold if it has none."""
    if ratio >= 2:
        return times(ratio)
    if timing.reading is not None and timing.seconds <= 1.5 * timing.reading:
        return f"{times(ratio)} †"
    return f"{times(ratio)} ‡" if ratio * timing.seconds < TINY_SECONDS else f"**{times(ratio)}**"


def grid(timings):
    """Each job's ratio to its fastest peer in its cell, and each column's least ratio and geometric mean."""
    ratios = {t.job.cell: min(seconds for _, seconds in t.peers) / t.seconds for t in timings}
    cells = {t.job.cell: grid_cell(t, ratios[t.job.cell]) for t in timings}
    names, headings = (list(dict.fromkeys(axis)) for axis in zip(*ratios, strict=True))
    body = [[name, *(cells.get((name, heading), "") for heading in headings)] for name in names]
    for title, reduce in (("**least**", min), ("**geometric mean**", statistics.geometric_mean)):
        body.append(
            [title, *(times(reduce([r for (_, h), r in ratios.items() if h == one])) for one in headings)]
        )
    return table(["Job", *headings], body)


def tables(timings):
    if timings[0].job.cell:
        return grid(timings)
    parts = [
        table(
            ["Job", "fastmetrics", "Peer", "Its time", "Ratio", "Target"],
            [row for t in timings for row in rows(t)],
        )
    ]
    memory = [
        [t.job.name, f"{t.bytes_per_row:.2f}", f"{t.job.bytes_per_row:g}"]
        for t in timings
        if t.bytes_per_row is not None
    ]
    if memory:
        parts.append(table(["Job", "Extra bytes a row", "Target, at most"], memory))
    peaks = [
        [t.job.name, f"{t.answer.peak_bytes / 1e6:,.0f} MB"]
        for t in timings
        if hasattr(t.answer, "peak_bytes")
    ]
    if peaks:
        parts.append(table(["Job", "Peak resident memory"], peaks))
    return "\n\n".join(parts)


def simulations():
    """How often the intervals cover and the tests reject, in seeded trials."""
    slow = {**calibration.SLOW, **calibration.INFLATED}
    covered = [
        [case, f"{calibration.coverage(case, 300 if case in slow else 2000):.1%}"]
        for case in calibration.INTERVALS
    ]
    rejected = [[case, f"{calibration.rejections(case, 2000):.1%}"] for case in calibration.ALL_TESTS]
    return "\n\n".join(
        [table(["95% interval", "Covers"], covered), table(["Test at 5%", "Rejects"], rejected)]
    )


def machine():
    cpu_info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpu_info.read_text()) if cpu_info.exists() else None
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numba", "numpy", "scikit-learn"))
    cpu = model[1] if model else platform.processor()
    return f"{cpu}, {os.cpu_count()} cores; Python {platform.python_version()}, {libraries}."


def write(title, content, path=PAGE):
    """Replace what stands under a section's marker, adding the section if it is new."""
    start, end = f"<!-- measured: {title} -->", "<!-- end -->"
    page = path.read_text(encoding="utf-8")
    if start not in page:
        page += f"\n## {title}\n\n{start}\n{end}\n"
    before, _, rest = page.partition(start)
    path.write_text(f"{before}{start}\n{content}\n{end}{rest.partition(end)[2]}", encoding="utf-8")


def measured(title, pattern=""):
    timings = []
    for job in ALL_SECTIONS[title]:
        if re.search(pattern, job.name):
            timings.append(race(job))
            print("\n".join("  ".join(row) for row in rows(timings[-1])), flush=True)
    return timings


def write_headline(timings):
    found = list(headline.headline(timings))
    body = [
        [
            name,
            duration(ours),
            f"{duration(sklearn)} ({times(sklearn / ours)})",
            f"{other} {duration(theirs)} ({times(theirs / ours)})",
        ]
        for name, ours, sklearn, other, theirs in found
    ]
    write(
        "Headline",
        table(["Job", "fastmetrics", "scikit-learn", "Fastest other"], body),
        PAGE.parents[1] / "README.md",
    )
    headline.draw(found, PAGE.with_name("headline.svg"))


def without_avx512():
    """The headline jobs and the grids in a process where NumPy and Numba may use no more than AVX2."""
    features = get_host_cpu_features().flatten().split(",")
    narrowed = ",".join("-" + f[1:] if re.match(r".(avx512|avx10|evex)", f) else f for f in features)
    dispatched = [
        name for name in np._core._multiarray_umath.__cpu_dispatch__ if re.match("AVX512|X86_V4", name)
    ]
    settings = {"NUMBA_CPU_FEATURES": narrowed, "NPY_DISABLE_CPU_FEATURES": " ".join(dispatched)}
    environment = {**os.environ, **settings}

    def printed(*arguments):
        command = [sys.executable, "-m", "bench", *arguments, "--print"]
        output = subprocess.run(
            command, env=environment, stdout=subprocess.PIPE, text=True, check=True
        ).stdout
        return output[output.index("| Job") :].split("\n\n")[0].strip()

    parts = [printed("Headline jobs")]
    for title in ("Untuned inputs", "Interfaces"):
        header, rule, *body = printed(title, "--match", "(100|100k|10M) rows").splitlines()
        parts.append(
            "\n".join([header.replace("Job", title), rule, *(line for line in body if "**" in line)])
        )
    return "\n\n".join(parts)


OTHER_SECTIONS = {
    "Without AVX-512": lambda title: write(title, without_avx512()),
    "More cores": lambda title: write(title, table(scaling.HEADINGS, list(scaling.scaling_rows()))),
    "Coverage": lambda title: write(title, simulations(), PAGE.with_name("statistics.md")),
}


def main():
    titles = [*ALL_SECTIONS, *OTHER_SECTIONS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(titles))
    parser.add_argument("--match", default="", help="a regular expression for job names")
    parser.add_argument("--print", action="store_true", help="print the tables, and write nothing")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    writes = not (options.match or options.print)
    for title in options.sections or titles:
        if title in OTHER_SECTIONS:
            if writes:
                OTHER_SECTIONS[title](title)
            continue
        timings = measured(title, options.match)
        if options.print and timings:
            print(tables(timings))
        if writes:
            write(title, tables(timings))
            write("Machine", machine())
            if title == "Headline jobs":
                write_headline(timings)


main()
