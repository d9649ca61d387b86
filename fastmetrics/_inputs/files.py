"""Reading columns of Parquet, Arrow, CSV and JSON Lines files, a batch at a time."""

import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Generator, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from fastmetrics._inputs.paths import folder_columns, format_of
from fastmetrics._inputs.text_columns import Role, TextColumns
from fastmetrics._inputs.text_files import Csv, JsonLines, is_blank
from fastmetrics._runtime.problems import require
from fastmetrics._runtime.scratch import in_lots
from fastmetrics._runtime.threads import get_num_threads, run_ahead

Outcome = TypeVar("Outcome")
# Gives an Arrow table.
_Load = Callable[[], Any]

_LOT_ROWS, _FEW_ROWS, _MOST_AHEAD = 1 << 18, 1 << 14, 16
_SMALL_FILE = 1 << 17


class Piece(NamedTuple):
    """Some rows of a file: Arrow columns by name."""

    path: Path
    n_rows: int
    columns: dict[str, Any]


class _Parquet:
    is_text = False

    def __init__(self, path: Path, stack: contextlib.ExitStack) -> None:
        self.path, self.stack = path, stack
        self.metadata: Any = None
        self.file = self._open(stack)
        self.metadata, self.schema = self.file.metadata, self.file.schema_arrow
        self.names = self.schema.names

    def _open(self, stack: contextlib.ExitStack, buffer_size: int = 0, coded: list[str] | None = None) -> Any:
        parquet = require("pyarrow.parquet", "pyarrow", "Reading files")
        source = stack.enter_context(require("pyarrow", "pyarrow", "Reading files").OSFile(str(self.path)))
        return parquet.ParquetFile(
            source, metadata=self.metadata, pre_buffer=False, buffer_size=buffer_size, read_dictionary=coded
        )

    def _read_groups(self, groups: list[int], names: list[str], coded: list[str]) -> Any:
        with contextlib.ExitStack() as stack:
            return self._open(stack, 0, coded).read_row_groups(groups, names, use_threads=False)

    def _coded(self, roles: Mapping[str, Role]) -> list[str]:
        """The labels and ids that are stored as a few strings and their codes, to be read as such."""
        wanted = (name for name, role in roles.items() if role in ("label", "id"))
        strings = {name for name in wanted if str(self.schema.field(name).type).endswith("string")}
        if not strings or not self.metadata.num_row_groups:
            return []
        chunks = map(self.metadata.row_group(0).column, range(self.metadata.num_columns))
        return [
            c.path_in_schema
            for c in chunks
            if c.path_in_schema in strings and c.total_uncompressed_size < 3 * c.num_values
        ]

    def parts(self, roles: Mapping[str, Role], n_rows: int) -> list[_Load] | None:
        """A reader for each stretch of row groups, unless a group is too long."""
        sizes = [self.metadata.row_group(i).num_rows for i in range(self.metadata.num_row_groups)]
        if max(sizes, default=0) > n_rows:
            return None
        names, coded = list(roles), self._coded(roles)
        if sum(sizes) <= _FEW_ROWS and not coded:
            # Opening the file again, on another thread, would take longer than reading it.
            table = self.file.read_row_groups(range(len(sizes)), names, use_threads=False)
            return [lambda: table]
        lots = in_lots(iter(range(len(sizes))), min(n_rows, _LOT_ROWS), sizes.__getitem__)
        return [functools.partial(self._read_groups, lot, names, coded) for lot in lots]

    def batches(self, roles: Mapping[str, Role], n_rows: int, _: TextColumns) -> Iterator[Any]:
        file = self._open(self.stack, 1 << 20, self._coded(roles))
        return file.iter_batches(n_rows, columns=list(roles), use_threads=get_num_threads() > 1)


class _Arrow:
    is_text = False

    def __init__(self, path: Path, stack: contextlib.ExitStack) -> None:
        self.path, self.stack, self.arrow = path, stack, require("pyarrow", "pyarrow", "Reading files")
        with open(path, "rb") as file:
            self.has_footer = file.read(6) == b"ARROW1"
        self.schema = self._open(stack, []).schema
        self.names = self.schema.names

    def _open(self, stack: contextlib.ExitStack, fields: list[int], *, threads: bool = False) -> Any:
        ipc, source = self.arrow.ipc, stack.enter_context(self.arrow.OSFile(str(self.path)))
        options = ipc.IpcReadOptions(included_fields=fields, use_threads=threads)
        return (ipc.open_file if self.has_footer else ipc.open_stream)(source, options=options)

    def _read_batches(self, fields: list[int], batches: range) -> Any:
        with contextlib.ExitStack() as stack:
            return self.arrow.Table.from_batches(map(self._open(stack, fields).get_batch, batches))

    def parts(self, roles: Mapping[str, Role], n_rows: int) -> list[_Load] | None:
        """A reader for each stretch of batches, if they can be sought and the first is not too long."""
        fields = [self.names.index(name) for name in roles]
        # Each reader of a file with dictionaries would load them all again.
        coded = any(self.arrow.types.is_dictionary(self.schema.field(i).type) for i in fields)
        if coded or not self.has_footer:
            return None
        reader = self._open(self.stack, fields[:1])
        if reader.num_record_batches < 2 or not 0 < (size := len(reader.get_batch(0))) <= n_rows:
            return None
        every, step = range(reader.num_record_batches), -(-min(n_rows, _LOT_ROWS) // size)
        return [functools.partial(self._read_batches, fields, every[i : i + step]) for i in every[::step]]

    def batches(self, roles: Mapping[str, Role], n_rows: int, _: TextColumns) -> Iterator[Any]:
        fields = [self.names.index(name) for name in roles]
        reader = self._open(self.stack, fields, threads=get_num_threads() > 1)
        for batch in map(reader.get_batch, range(reader.num_record_batches)) if self.has_footer else reader:
            yield from (batch.slice(start, n_rows) for start in range(0, len(batch), n_rows))


_READERS: dict[Any, Any] = {"parquet": _Parquet, "arrow": _Arrow, "csv": Csv, "json": JsonLines}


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


def _no_column(name: str, names: list[str], kind: str | None) -> ValueError:
    hint = ""
    if alike := [other for other in names if other.casefold() == name.casefold()]:
        hint = f" Names are case-sensitive: did you mean {alike[0]!r}?"
    elif kind == "json":
        hint = " It must occur in the first 20,000 rows, if only as null."
    elif kind == "csv" and (len(names) == 1 or "column1" in names):
        hint = " Remove any title row above the header, and any line with another number of fields."
    shown = ", ".join(repr(other[:40]) for other in names[:12]) + (", ..." if len(names) > 12 else "")
    return ValueError(f"there is no column {name!r}.{hint} The columns are {shown}.")


def _holds_text(schema: Any, name: str) -> bool:
    kind = schema.field(name).type
    return str(kind.value_type if hasattr(kind, "index_type") else kind).endswith(("string", "string_view"))


def _piece(path: Path, n_rows: int, columns: dict[str, Any], constants: dict[str, Any]) -> Piece:
    for name, value in constants.items():
        columns[name] = require("pyarrow", "pyarrow", "Reading files").repeat(value, n_rows)
    return Piece(path, n_rows, columns)


def _loaded(path: Path, load: _Load, constants: dict[str, Any]) -> Piece:
    with _naming(path):
        table = load()
    return _piece(path, len(table), dict(zip(table.column_names, table.columns, strict=True)), constants)


def _one_ahead(batches: Iterator[Any], n_rows: int) -> Generator[Any, None, None]:
    """Reads the next batch while the caller scores this one, unless the file seems to be small."""
    for batch in batches:
        if get_num_threads() > 1 and len(batch) >= min(n_rows, _LOT_ROWS) // 8:
            tasks = itertools.chain([lambda: batch], itertools.repeat(lambda: next(batches, None)))  # noqa: B023
            with contextlib.closing(run_ahead(tasks, 1)) as outcomes:
                yield from itertools.takewhile(lambda outcome: outcome is not None, outcomes)
            return
        yield batch


def _file_tasks(path: Path, typing: TextColumns, n_rows: int) -> Iterator[Callable[[], Piece]]:
    with _naming(path), contextlib.ExitStack() as stack:
        kind, roles = format_of(path), typing.roles
        if kind in ("csv", "json") and is_blank(path):
            return
        if not path.stat().st_size:
            raise ValueError("the file is empty.")
        reader, in_folders = _READERS[kind](path, stack), folder_columns(path)
        if not reader.names:
            return
        for name in roles:
            if name not in reader.names and name not in in_folders:
                raise _no_column(name, reader.names, kind)
            if reader.names.count(name) > 1:
                raise ValueError(f"two columns are named {name!r}.")
        own, first_row = {name: role for name, role in roles.items() if name in reader.names}, 0
        typing.new_file([] if reader.is_text else [name for name in own if _holds_text(reader.schema, name)])
        constants = {name: typing.constant(name, in_folders[name]) for name in roles if name not in own}
        if not reader.is_text and (parts := reader.parts(own, n_rows)) is not None:
            yield from (functools.partial(_loaded, path, load, constants) for load in parts)
            return
        n_rows = min(n_rows, _LOT_ROWS) if reader.is_text else n_rows
        batches = stack.enter_context(
            contextlib.closing(_one_ahead(reader.batches(own, n_rows, typing), n_rows))
        )
        for batch in filter(len, batches):
            columns = {name: batch.column(name) for name in own}
            if reader.is_text:
                columns = {name: typing.typed(name, column, first_row) for name, column in columns.items()}
            yield functools.partial(_piece, path, len(batch), columns, constants)
            first_row += len(batch)


def read_pieces(
    files: list[Path], typing: TextColumns, n_rows: int, use: Callable[[Piece], Outcome]
) -> Generator[Outcome, None, None]:
    """What `use` makes of the columns that `typing` has roles for, in pieces of about `n_rows`, in order.

    Parquet and Arrow pieces are read and used on several threads, each while it is in that one's cache.
    """

    def tasks() -> Generator[Callable[[], list[Outcome]], None, None]:
        for path in files:
            for read in _file_tasks(path, typing, n_rows):
                yield lambda read=read: [use(piece)] if (piece := read()).n_rows else []  # type: ignore[misc]

    threads = min(get_num_threads(), _MOST_AHEAD)
    in_parallel = threads > 1 and all(format_of(path) in ("parquet", "arrow") for path in files)
    # The time for a small file goes to Python, where threads only get in each other's way.
    in_parallel = in_parallel and (len(files) == 1 or max(map(os.path.getsize, files)) > _SMALL_FILE)
    with (
        contextlib.closing(tasks()) as waiting,
        contextlib.closing(run_ahead(waiting, threads if in_parallel else 0)) as outcomes,
    ):
        yield from itertools.chain.from_iterable(outcomes)
