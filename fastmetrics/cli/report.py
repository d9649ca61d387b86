"""One self-contained HTML page about an evaluation."""

import base64
import io
import os
from argparse import Namespace
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.paths import list_files
from fastmetrics._runtime.problems import require
from fastmetrics._runtime.threads import materialise
from fastmetrics._states.base import proved
from fastmetrics._states.counting import PAIRS, TALLIES
from fastmetrics._states.scores import SCORE_ORDER, binary_scores, is_binary
from fastmetrics.evaluation import plots
from fastmetrics.evaluation.plan import Plan
from fastmetrics.evaluation.result import Result
from fastmetrics.evaluation.tables import format_cell
from fastmetrics.metrics.calibration import calibration_table
from fastmetrics.metrics.catalog import REGISTRY

_MAX_SEGMENTS, _MAX_LABELS, _MAX_POINTS = 1000, 200, 1 << 20
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 72rem;
  margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.6rem; margin-bottom: 0 } h2 { font-size: 1.15rem; margin-top: 2rem }
p, small { color: #566070; overflow-wrap: anywhere } small { display: block }
.scroll { overflow: auto; max-height: 40rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .6rem; border-bottom: 1px solid #dfe3e8; text-align: right; white-space: nowrap }
thead th { position: sticky; top: 0; background: #f2f4f7 }
.name { text-align: left; white-space: normal; overflow-wrap: break-word; max-width: 22rem }
.figures { display: grid; grid-template-columns: repeat(auto-fill, minmax(19rem, 1fr)); gap: 1.5rem;
  margin-top: 1.5rem }
figure { margin: 0 } figcaption { font-weight: 600 } img { width: 100% }
"""


def _text(value: Any) -> str:
    return escape(format_cell(value))


def _table(headings: list[str], rows: list[list[str]], n_names: int) -> str:
    """The cells are HTML already."""

    def line(tag: str, cells: list[str]) -> str:
        kinds = [' class="name"'] * n_names + [""] * (len(cells) - n_names)
        return (
            "<tr>"
            + "".join(f"<{tag}{kind}>{cell}</{tag}>" for kind, cell in zip(kinds, cells, strict=True))
            + "</tr>"
        )

    head, body = line("th", [*map(_text, headings)]), "\n".join(line("td", row) for row in rows)
    return f'<div class="scroll"><table><thead>{head}</thead><tbody>\n{body}\n</tbody></table></div>'


def _span(low: Any, high: Any) -> str:
    return "" if np.ndim(low) else _text(f"{low:.5g} to {high:.5g}")


class Report:
    def __init__(self, options: Namespace, plan: Plan, level: float | None) -> None:
        require("matplotlib", "matplotlib", "--report").use("agg")
        self.options, self.plan, self.level, self.path = options, plan, level, Path(options.report)
        self.files = list_files(options.files)
        if self.path.exists() and any(map(self.path.samefile, self.files)):
            raise ValueError(f"{self.path}: the report would overwrite an input file.")
        if self.path.is_dir() or not self.path.parent.is_dir():
            raise ValueError(f"{self.path}: --report must name a file in a folder that exists.")
        self.figures: list[str] = []
        self.n_drawn = 0

    def _figure(self, title: str, ax: Any) -> str:
        picture = io.BytesIO()
        ax.figure.savefig(picture, format="png", dpi=150, metadata={"Software": None})
        require("matplotlib.pyplot", "matplotlib", "--report").close(ax.figure)
        source = "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()
        name = _text(title)
        return f'<figure><figcaption>{name}</figcaption><img alt="{name}" src="{source}"></figure>'

    def draw_rows(self, batch: Batch) -> None:
        """The plots that fit the metrics."""
        responses = {e.metric.response for e in self.plan.entries if e.metric.unit != "query"}
        self.n_drawn, drawn = batch.n_rows, {}
        if responses & {"score", "probability"} and is_binary(batch):
            order = proved(SCORE_ORDER.summarise, batch).order
            if order.negatives[0] and order.positives[0]:
                drawn["ROC curve"] = plots.draw_roc(order, None, None, with_area=False)
                drawn["Precision and recall"] = plots.draw_precision_recall(
                    order, None, None, with_area=False
                )
            if 0 <= np.min(batch.scores) <= np.max(batch.scores) <= 1:
                outcomes, scores = materialise(batch.positives), binary_scores(batch)
                table = calibration_table(outcomes, scores, sample_weight=batch.weight, strategy="quantile")
                drawn["Calibration"] = plots.draw_calibration(table, None, None)
        if not batch.multilabel and {TALLIES, PAIRS} & set(self.plan.summaries):
            pairs: Any = proved(PAIRS.summarise, batch)
            if 1 < len(pairs.labels) <= _MAX_LABELS:
                matrix = REGISTRY["confusion_matrix"].formula(pairs)[0]
                drawn["Confusion matrix"] = plots.draw_confusion(matrix, pairs.labels, None)
        if "value" in responses:
            step = -(-batch.n_rows // _MAX_POINTS)
            true, pred = (column[::step].reshape(-1).astype(float) for column in batch.targets)
            drawn["Residuals"] = plots.draw_residuals(true, pred, None)
        self.figures = [self._figure(title, ax) for title, ax in drawn.items()]

    def _overall(self, result: Result) -> str:
        headings, rows = ["metric", "value"], [[_text(key), _text(value)] for key, value in result.items()]
        if self.level is not None:
            headings += [f"{100 * self.level:g}% interval", "method"]
            for key, row in zip(result, rows, strict=True):
                row += [_span(*result.ci[key]), _text(result.ci_method[key])]
        figures = self.figures + [
            self._figure(f"{key} by query", plots.draw_histogram(values, key, "queries", None))
            for key, values in result.per_query.items()
        ]
        notes = result.footnotes()
        if self.figures and self.n_drawn < result.n_rows:
            notes.append(f"The plots are of a random sample of {self.n_drawn:,} rows.")
        return "\n".join(
            [
                "<h2>Overall</h2>",
                _table(headings, rows, 1),
                *(f"<p>{_text(note)}</p>" for note in notes),
                _grid(figures),
            ]
        )

    def _segments(self, result: Any) -> str:
        names, rows = list(result.columns())[: result.n_keys], []
        for i, key in enumerate(result.groups[:_MAX_SEGMENTS]):
            cells = [_text(part) for part in (key if isinstance(key, tuple) else [key])]
            for name, values in result.items():
                span = f"<small>{_span(*(end[i] for end in result.ci[name]))}</small>" if result.ci else ""
                cells.append(_text(values[i]) + span)
            rows.append(cells)
        parts = [f"<h2>By {_text(' and '.join(names))}</h2>", _table([*names, *result], rows, len(names))]
        if len(result.groups) > _MAX_SEGMENTS:
            parts.append(f"<p>The first {_MAX_SEGMENTS:,} of {len(result.groups):,} segments are shown.</p>")
        else:
            parts.append(
                _grid([self._figure(name, result.plot(name)) for name, v in result.items() if v.ndim == 1])
            )
        return "\n".join(parts)

    def write(self, overall: Result, segments: Result | None) -> None:
        """The page appears whole or not at all."""
        source = self.files[0].name + (
            f" and {len(self.files) - 1:,} more files" if len(self.files) > 1 else ""
        )
        chosen = {
            name: getattr(self.options, name) for name in ("true", "pred", "weight", "query", "cluster")
        }
        chosen["score"] = ", ".join(self.options.score or [])
        columns = "; ".join(f"{name}: {column}" for name, column in chosen.items() if column)
        page = f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Evaluation of {_text(source)}</title><style>{_STYLE}</style></head><body>
<h1>Evaluation</h1><p>{overall.n_rows:,} rows of {_text(source)}. Columns: {_text(columns)}.</p>
{self._overall(overall)}
{"" if segments is None else self._segments(segments)}
</body></html>
"""
        draft = self.path.with_name(f".{self.path.name}.{os.getpid()}.tmp")
        try:
            draft.write_text(page, encoding="utf-8")
            draft.replace(self.path)
        finally:
            draft.unlink(missing_ok=True)


def _grid(figures: list[str]) -> str:
    return '<div class="figures">\n' + "\n".join(figures) + "\n</div>"
