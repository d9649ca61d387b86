"""Showing any result as a table: as text, or as a pandas or Polars frame."""

from typing import Any

import numpy as np

from fastmetrics._runtime.problems import require

_SHOWN_ROWS = 30


def format_cell(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return " ".join(np.array2string(value, precision=4, threshold=36).split())
    if isinstance(value, float | np.floating):
        return f"{value:.6g}"
    text = str(value)
    return text if text.isprintable() else repr(text)


def format_table(columns: dict[str, Any], n_left: int = 1, limit: int | None = _SHOWN_ROWS) -> str:
    """Aligned text. The first `n_left` columns hold names, and a long table loses its middle."""
    n_rows = len(next(iter(columns.values())))
    cut = limit is not None and n_rows > limit
    rows = [*range(_SHOWN_ROWS // 2), None, *range(n_rows - 5, n_rows)] if cut else range(n_rows)
    cells = [
        [format_cell(name), *("..." if row is None else format_cell(values[row]) for row in rows)]
        for name, values in columns.items()
    ]
    for index, column in enumerate(cells):
        width = max(map(len, column))
        column[:] = (cell.ljust(width) if index < n_left else cell.rjust(width) for cell in column)
    return "\n".join("  ".join(line).rstrip() for line in zip(*cells, strict=True)) + (
        f"\n[{n_rows:,} rows]" if cut else ""
    )


class Tabular:
    """A result with a table: `columns()`, of which the first `n_keys` identify the rows."""

    n_keys = 1

    def columns(self) -> dict[str, Any]:
        raise NotImplementedError

    def _flat_columns(self) -> dict[str, Any]:
        return {
            name: values.tolist() if getattr(values, "ndim", 1) > 1 else values
            for name, values in self.columns().items()
        }

    def to_pandas(self) -> Any:
        """The table as a pandas frame, indexed by the columns that identify a row."""
        frame = require("pandas", "pandas", "to_pandas").DataFrame(self._flat_columns())
        return frame.set_index(list(frame.columns[: self.n_keys])) if self.n_keys else frame

    def to_polars(self) -> Any:
        """The table as a Polars frame."""
        columns = {
            name: v.tolist() if isinstance(v, np.ndarray) and v.dtype.kind == "O" else v
            for name, v in self._flat_columns().items()
        }
        return require("polars", "polars", "to_polars").DataFrame(columns)

    def __repr__(self) -> str:
        return format_table(self.columns(), self.n_keys)
