"""Reading CSV and JSON Lines through DuckDB, which also finds the dialect."""

import codecs
import contextlib
import glob
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from fastmetrics._inputs.text_columns import Role, TextColumns
from fastmetrics._runtime.problems import require
from fastmetrics._runtime.threads import get_num_threads

# Quotes and comments are stated, because the first rows may have none or only seem to.
_DIALECT = """comment = '', quote = '"'"""
_STRING, _BLANK_BYTES = "'", 64
_SETTINGS = {"autoinstall_known_extensions": False, "temp_directory": "", "enable_external_file_cache": False}
# Starting a database takes 10 ms, so one that is not in use is kept, under its number of threads.
_idle: dict[int, Any] = {}

if hasattr(os, "register_at_fork"):
    # A forked child would crash on the threads of a database that it inherits.
    os.register_at_fork(before=_idle.clear)


def _quoted(name: str, quote: str = '"') -> str:
    """An SQL identifier, or with `_STRING` a literal."""
    return quote + name.replace(quote, 2 * quote) + quote


def _struct(types: Mapping[str, str]) -> str:
    return "{" + ", ".join(f"{_quoted(name)}: '{kind}'" for name, kind in types.items()) + "}"


@contextlib.contextmanager
def _database() -> Iterator[Any]:
    require("pyarrow", "pyarrow", "Reading files")
    threads = get_num_threads()
    if (database := _idle.pop(threads, None)) is None:
        duckdb = require("duckdb", "duckdb", "Reading text files")
        database = duckdb.connect(config={**_SETTINGS, "threads": threads})
        database.execute("SET enable_progress_bar = false")
    try:
        yield database
    except BaseException:
        database.close()
        raise
    _idle.clear()
    _idle[threads] = database


def is_blank(path: Path) -> bool:
    """Whether it holds no more than what programs write for a table without columns."""
    with require("pyarrow", "pyarrow", "Reading files").input_stream(str(path)) as stream:
        start = stream.read(_BLANK_BYTES)
    return len(start) < _BLANK_BYTES and start.removeprefix(codecs.BOM_UTF8).strip() in (b"", b'""', b"[]")


class _TextFile:
    """Values come as text, to be typed by the part that they play."""

    is_text = True

    def __init__(self, path: Path, stack: contextlib.ExitStack) -> None:
        self.database = stack.enter_context(_database())
        self.path = _quoted(glob.escape(str(path.absolute())), _STRING)

    def _read(self, query: str, names: list[str], n_rows: int, typing: TextColumns) -> Iterator[Any]:
        try:
            for batch in self.database.sql(query).to_arrow_reader(n_rows):
                yield batch.rename_columns(names)
        except Exception as error:
            if "transform error" in str(error):
                typing.stop_assuming()
            raise


class JsonLines(_TextFile):
    def __init__(self, path: Path, stack: contextlib.ExitStack) -> None:
        super().__init__(path, stack)
        described = self.database.execute(f"DESCRIBE FROM {self._source('map_inference_threshold = -1')}")
        self._types = {name: kind for name, kind, *_ in described.fetchall()}
        self.names, self._may_be_one_object = list(self._types), ".json" in map(str.lower, path.suffixes)

    def _source(self, option: str) -> str:
        return f"read_json({self.path}, hive_partitioning = false, {option})"

    def _refuse_whole_columns(self, names: list[str]) -> None:
        nested = [name for name in names if self._types[name].startswith(("STRUCT", "MAP"))]
        if not nested and self._may_be_one_object and all(self._types[name].endswith("[]") for name in names):
            first_two = f"SELECT 1 FROM {self._source('map_inference_threshold = -1')} LIMIT 2"
            nested = names if len(self.database.execute(first_two).fetchall()) < 2 else []
        if nested:
            raise ValueError(
                f"{nested[0]!r} holds an object or a whole column, not a value for each row. "
                "Save one row per line, as pandas does with orient='records', lines=True."
            )

    def batches(self, roles: Mapping[str, Role], n_rows: int, typing: TextColumns) -> Iterator[Any]:
        """A row of text may be a string or a list of them, and any other list is of numbers."""
        self._refuse_whole_columns(list(roles))
        types, selected = {}, []
        for name, role in roles.items():
            column, is_list = _quoted(name), self._types[name].endswith("[]")
            of_numbers = role == "number" and self._types[name] in ("DOUBLE", "BIGINT", "UBIGINT")
            single = "DOUBLE" if of_numbers and typing.assumes_tidy else "VARCHAR"
            types[name] = "JSON" if role == "text" else "DOUBLE[]" if is_list else single
            as_list = f"if(json_type({column}) = 'ARRAY', {column}::VARCHAR[], [{column} ->> '$'])"
            selected.append(as_list if role == "text" else column)
        source = self._source(f"columns = {_struct(types)}")
        return self._read(f"SELECT {', '.join(selected)} FROM {source}", list(roles), n_rows, typing)


class Csv(_TextFile):
    def __init__(self, path: Path, stack: contextlib.ExitStack) -> None:
        super().__init__(path, stack)
        sniffed = f"sniff_csv({self.path}, header = true, all_varchar = true, {_DIALECT})"
        found = self.database.execute(
            f"SELECT Delimiter, NewLineDelimiter, SkipRows, Escape, Columns FROM {sniffed}"
        )
        delimiter, new_line, skipped, escape, columns = found.fetchall()[0]
        self._layout = f"delim = {_quoted(delimiter, _STRING)}, new_line = '{new_line}', skip = {skipped}"
        self._layout += ", escape = " + _quoted("\\" if escape == "\\" else '"', _STRING)
        self.names = self._own_names = [column["name"] for column in columns]
        if any(name.endswith("_1") for name in self.names):
            # DuckDB numbers a repeated name, which would hide that a column is ambiguous.
            header = self.database.execute(f"FROM {self._source(header=False)} LIMIT 1").fetchall()[0]
            self.names = [(name or own).strip() for name, own in zip(header, self.names, strict=True)]

    def _source(self, *, header: bool = True) -> str:
        # DuckDB's own numbers would include `2024_01` and `+-1`.
        types = _struct(dict.fromkeys(self._own_names, "VARCHAR"))
        options = f"hive_partitioning = false, auto_detect = false, header = {header}, columns = {types}"
        return f"read_csv({self.path}, {options}, {self._layout}, {_DIALECT})"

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

    def batches(self, roles: Mapping[str, Role], n_rows: int, typing: TextColumns) -> Iterator[Any]:
        own = [self._own_names[self.names.index(name)] for name in roles]
        select, source = f"SELECT {', '.join(map(_quoted, own))} FROM ", self._source()
        # A second header would pass for data in columns whose names are numbers.
        if not typing.assumes_tidy or all(re.fullmatch(r"[\d.eE+-]+", name) for name in roles):
            filled = " OR ".join(
                f"trim({_quoted(name)}) <> ''" for name in dict.fromkeys([*own, *self._own_names])
            )
            source += f" WHERE ({filled}){self._unless_header()}"
        return self._read(select + source, list(roles), n_rows, typing)
