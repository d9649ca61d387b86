"""Reading columns of Parquet, Arrow, CSV and JSON Lines files, a batch at a time."""

import contextlib
import glob
import os
from collections.abc import Generator, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from fastmetrics._inputs.text_columns import Role, TextColumns
from fastmetrics._runtime.problems import require
from fastmetrics._runtime.threads import get_num_threads

_FORMATS = {
    "parquet": (".parquet", ".parq", ".pq"),
    "arrow": (".arrow", ".arrows", ".feather", ".ipc"),
    "csv": (".csv", ".tsv", ".txt", ".tab", ".psv"),
    "json": (".jsonl", ".ndjson", ".json"),
}
_COMPRESSED = (".gz", ".zst")
_JSON = """read_json(getvariable('path'), hive_partitioning = false, {})"""
# Quotes and comments are stated, because the first rows may have none or only seem to.
_CSV = """read_csv(getvariable('path'), hive_partitioning = false, header = {header}, all_varchar = true,
    comment = '', quote = '"', escape = '"')"""
_STRING = "'"
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class Piece(NamedTuple):
    """Some rows of a file: Arrow columns by name."""

    path: Path
    first_row: int
    columns: dict[str, Any]


def is_path(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return len(data) > 0 and all(isinstance(item, str | os.PathLike) for item in data)
    return isinstance(data, str | os.PathLike)


def _format(path: Path) -> str | None:
    suffix = (path.with_suffix("") if path.suffix.lower() in _COMPRESSED else path).suffix.lower()
    return next((name for name, suffixes in _FORMATS.items() if suffix in suffixes), None)


def _in_folder(folder: Path) -> list[Path]:
    """Leaves out what Spark and others mark as no data, with a leading dot or underscore."""
    found = [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not any(part[0] in "._" for part in path.relative_to(folder).parts)
    ]
    # A note beside the data is no data; but any other file could be, and is refused if unknown.
    return [path for path in found if path.suffix.lower() not in (".md", ".crc")]


def list_files(data: Any) -> list[Path]:
    """The files that paths, folders and globs name, each once."""
    found: dict[Path, Path] = {}
    for name in data if isinstance(data, list | tuple) else [data]:
        name = os.path.expanduser(name)
        matches = map(Path, [name] if os.path.exists(name) else sorted(glob.glob(name, recursive=True)))
        files = [file for path in matches for file in (_in_folder(path) if path.is_dir() else [path])]
        files = [file for file in files if file.name != "_SUCCESS"]
        if not files:
            raise FileNotFoundError(f"{name}: there is no such file, or no file in it.")
        for file in files:
            if _format(file) is None:
                endings = ", ".join(suffixes[0] for suffixes in _FORMATS.values())
                raise ValueError(
                    f"{file}: the name must end in {endings}, or in those and {' or '.join(_COMPRESSED)}."
                )
            found.setdefault(file.resolve(), file)
    return list(found.values())


def _folder_columns(path: Path) -> dict[str, str | None]:
    """The columns that folders named `key=value` stand for."""
    pairs = (folder.split("=", 1) for folder in path.parent.parts if "=" in folder)
    return {unquote(key): None if value == _HIVE_NULL else unquote(value) for key, value in pairs}


def _quoted(name: str, quote: str = '"') -> str:
    """An SQL identifier, or with `_STRING` a literal."""
    return quote + name.replace(quote, 2 * quote) + quote


class _Parquet:
    is_text = False

    def __init__(self, path: Path, stack: contextlib.ExitStack) -> None:
        parquet = require("pyarrow.parquet", "pyarrow", "Reading files")
        self.file = stack.enter_context(parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20))
        self.names = self.file.schema_arrow.names

    def batches(self, names: Mapping[str, Role], n_rows: int) -> Iterator[Any]:
        return self.file.iter_batches(n_rows, columns=list(names), use_threads=get_num_threads() > 1)


class _Arrow:
    is_text = False

    def __init__(self, path: Path, stack: contextlib.ExitStack) -> None:
        self.ipc = require("pyarrow.ipc", "pyarrow", "Reading files")
        self.source = stack.enter_context(require("pyarrow", "pyarrow", "Reading files").OSFile(str(path)))
        self.has_footer = self.source.read(6) == b"ARROW1"
        self.names = self._open(None).schema.names

    def _open(self, options: Any) -> Any:
        self.source.seek(0)
        return (self.ipc.open_file if self.has_footer else self.ipc.open_stream)(self.source, options=options)

    def batches(self, names: Mapping[str, Role], n_rows: int) -> Iterator[Any]:
        reader = self._open(
            self.ipc.IpcReadOptions(included_fields=[self.names.index(name) for name in names])
        )
        for batch in map(reader.get_batch, range(reader.num_record_batches)) if self.has_footer else reader:
            yield from (batch.slice(start, n_rows) for start in range(0, len(batch), n_rows))


class _Text:
    """DuckDB finds the dialect. Every value comes as text, to be typed by the part that it plays."""

    is_text = True

    def __init__(self, path: Path, stack: contextlib.ExitStack) -> None:
        require("pyarrow", "pyarrow", "Reading files")
        settings = {"threads": get_num_threads(), "autoinstall_known_extensions": False, "temp_directory": ""}
        self.database = stack.enter_context(
            require("duckdb", "duckdb", "Reading text files").connect(config=settings)
        )
        self.database.execute("SET enable_progress_bar = false")
        self.database.execute("SET VARIABLE path = ?", [glob.escape(str(path.resolve()))])
        self.is_json = _format(path) == "json"
        self.source = (
            _JSON.format("map_inference_threshold = -1") if self.is_json else _CSV.format(header="true")
        )
        described = self.database.sql(f"DESCRIBE FROM {self.source}").fetchall()
        self._types = {name: kind for name, kind, *_ in described}
        self.names = self._own_names = list(self._types)
        if not self.is_json and any(name.endswith("_1") for name in self.names):
            # DuckDB numbers a repeated name, which would hide that a column is ambiguous.
            header = self.database.sql(f"FROM {_CSV.format(header='false')} LIMIT 1").fetchall()[0]
            self.names = [(name or own).strip() for name, own in zip(header, self.names, strict=True)]

    def _unless_header(self) -> str:
        """A condition that fails on a second header, which among labels would pass for a class."""
        if all(name.isdigit() for name in self.names):
            return ""
        first, *others = map(_quoted, self._own_names)
        # The first name may have a BOM, and is compared last because trimming that off is slow.
        cells, names = [*others, f"ltrim({first}, chr(65279))"], [*self.names[1:], self.names[0]]
        same = " AND ".join(
            f"{cell} = {_quoted(name, _STRING)}" for cell, name in zip(cells, names, strict=True)
        )
        return f" AND if({same}, error('a row repeats the header; remove it, or rename a column.'), true)"

    def _json_query(self, roles: Mapping[str, Role]) -> str:
        """A row of text may be a string or a list of them, and any other list is of numbers."""
        types, selected = {}, []
        for name, role in roles.items():
            column = _quoted(name)
            types[name] = (
                "JSON" if role == "text" else "DOUBLE[]" if self._types[name].endswith("[]") else "VARCHAR"
            )
            as_list = f"if(json_type({column}) = 'ARRAY', {column}::VARCHAR[], [{column} ->> '$'])"
            selected.append(as_list if role == "text" else column)
        self.database.execute("SET VARIABLE columns = ?", [types])
        return f"SELECT {', '.join(selected)} FROM " + _JSON.format("columns = getvariable('columns')")

    def batches(self, roles: Mapping[str, Role], n_rows: int) -> Iterator[Any]:
        names = list(roles)
        if self.is_json:
            query = self._json_query(roles)
        else:
            own = [self._own_names[self.names.index(name)] for name in names]
            not_blank = " OR ".join(
                f"trim({_quoted(name)}) <> ''" for name in dict.fromkeys(own + self._own_names)
            )
            query = f"SELECT {', '.join(map(_quoted, own))} FROM {self.source} WHERE ({not_blank})"
            query += self._unless_header()
        return (batch.rename_columns(names) for batch in self.database.sql(query).to_arrow_reader(n_rows))


_READERS: dict[Any, Any] = {"parquet": _Parquet, "arrow": _Arrow, "csv": _Text, "json": _Text}


@contextlib.contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Turn whatever a reader raises into one line that names the file."""
    try:
        yield
    except (ImportError, MemoryError, TextColumns.RetypedError):
        raise
    except Exception as error:
        if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt) or "Query interrupted" in str(
            error
        ):
            raise KeyboardInterrupt from None
        cause = " ".join(str(error).partition("Possible")[0].partition("The search space")[0].split())
        if "Error when sniffing" in cause:
            cause = "it is not regular CSV. Look for mixed line endings, uneven rows or a stray quote."
        raise ValueError(f"{path}: {cause[:500]}") from error


def _no_column(name: str, names: list[str], *, is_csv: bool) -> ValueError:
    hint = ""
    if alike := [other for other in names if other.casefold() == name.casefold()]:
        hint = f" Names are case-sensitive: did you mean {alike[0]!r}?"
    elif is_csv and (len(names) == 1 or "column1" in names):
        hint = " Remove any title row above the header, and any line with another number of fields."
    shown = ", ".join(repr(other[:40]) for other in names[:12]) + (", ..." if len(names) > 12 else "")
    return ValueError(f"there is no column {name!r}.{hint} The columns are {shown}.")


def _file_pieces(path: Path, roles: Mapping[str, Role], typing: TextColumns, n_rows: int) -> Iterator[Piece]:
    with _naming(path), contextlib.ExitStack() as stack:
        if not path.stat().st_size:
            if _format(path) in ("csv", "json"):
                return
            raise ValueError("the file is empty.")
        reader, in_folders = _READERS[_format(path)](path, stack), _folder_columns(path)
        for name in roles:
            if name not in reader.names and name not in in_folders:
                raise _no_column(name, reader.names, is_csv=_format(path) == "csv")
            if reader.names.count(name) > 1:
                raise ValueError(f"two columns are named {name!r}.")
        own, first_row = {name: role for name, role in roles.items() if name in reader.names}, 0
        typing.new_file()
        for batch in reader.batches(own, n_rows):
            if not len(batch):
                continue
            columns = {name: batch.column(name) for name in own}
            if reader.is_text:
                columns = {name: typing.typed(name, column, first_row) for name, column in columns.items()}
            for name in roles.keys() - columns.keys():
                columns[name] = typing.constant(name, in_folders[name], len(batch))
            yield Piece(path, first_row, columns)
            first_row += len(batch)


def read_pieces(files: list[Path], typing: TextColumns, n_rows: int) -> Generator[Piece, None, None]:
    """The columns that `typing` has roles for, in pieces of at most `n_rows`."""
    for path in files:
        yield from _file_pieces(path, typing.roles, typing, n_rows)
