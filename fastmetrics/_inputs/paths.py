"""Which files the paths, folders and globs of `data=` stand for."""

import fnmatch
import glob
import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

_FORMATS = {
    "parquet": (".parquet", ".parq", ".pq"),
    "arrow": (".arrow", ".arrows", ".feather", ".ipc"),
    "csv": (".csv", ".tsv", ".txt", ".tab", ".psv"),
    "json": (".jsonl", ".ndjson", ".json"),
}
_COMPRESSED = (".gz", ".zst")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_TABLE_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi"}
_SPARK_MARKER = re.compile(r"_(SUCCESS|(common_)?metadata|(started|committed)_\w+)")


def is_path(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return len(data) > 0 and all(isinstance(item, str | os.PathLike) for item in data)
    return isinstance(data, str | os.PathLike)


def format_of(path: Path) -> str | None:
    suffix = (path.with_suffix("") if path.suffix.lower() in _COMPRESSED else path).suffix.lower()
    return next((name for name, suffixes in _FORMATS.items() if suffix in suffixes), None)


def _is_no_data(name: str) -> bool:
    """Notes, and what Spark and others mark so. Any other file could be data, and is refused if unknown."""
    return name[0] == "." or (name[0] == "_" and "=" not in name) or name.lower().endswith((".md", ".crc"))


def _in_folder(folder: Path, visited: set[str]) -> list[Path]:
    """Links are followed."""
    if (real := os.path.realpath(folder)) in visited:
        return []
    visited.add(real)
    found = []
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if not _is_no_data(entry.name):
            found += _in_folder(folder / entry.name, visited) if entry.is_dir() else [folder / entry.name]
    return found


def _matches(pattern: str) -> list[Path]:
    """A wildcard passes over what a folder's listing does, unless the pattern asks for such names."""
    parts = Path(pattern).parts
    fixed = next((i for i, part in enumerate(parts) if glob.escape(part) != part), len(parts))
    found = list(map(Path, sorted(glob.glob(pattern, recursive=True))))
    asked = list(filter(_is_no_data, parts[fixed:]))

    def is_wanted(name: str) -> bool:
        return not _is_no_data(name) or any(fnmatch.fnmatch(name, part) for part in asked)

    return [path for path in found if all(map(is_wanted, path.parts[fixed:]))]


def _refuse_logged_tables(folders: set[Path]) -> None:
    for folder in sorted({above for own in map(Path.absolute, folders) for above in (own, *own.parents)}):
        for log, kind in _TABLE_LOGS.items():
            if os.path.isdir(folder / log):
                raise ValueError(
                    f"{folder} is a {kind} table, whose files may hold rows that were deleted or replaced. "
                    "Read it with its own library, or list its live files."
                )


def _files_named(name: str) -> list[Path]:
    if os.path.exists(name) and not os.path.isdir(name):
        return [Path(name)]
    matches = [Path(name)] if os.path.exists(name) else _matches(name)
    files = [file for path in matches for file in (_in_folder(path, set()) if path.is_dir() else [path])]
    if not files:
        raise FileNotFoundError(f"{name}: there is no such file, or no file in it.")
    _refuse_logged_tables({file.parent for file in files})
    return files


def list_files(data: Any) -> list[Path]:
    """The files that paths, folders and globs name, each once."""
    names = [os.path.expanduser(name) for name in (data if isinstance(data, list | tuple) else [data])]
    # A shell may have expanded the wildcards before we see them.
    names = [
        n for n in names if os.path.isdir(n) or not _SPARK_MARKER.fullmatch(os.path.basename(n))
    ] or names
    if 0 < len(unfinished := [name for name in names if "_temporary" in Path(name).parts]) < len(names):
        raise ValueError(
            f"{unfinished[0]} looks like output that Spark did not commit. Leave it out, or give the folder "
            "or a quoted pattern, which pass over it."
        )
    found: dict[str, Path] = {}
    for file in (file for name in names for file in _files_named(name)):
        if format_of(file) is None:
            endings = ", ".join(suffixes[0] for suffixes in _FORMATS.values())
            raise ValueError(
                f"{file}: the name must end in {endings}, or in those and {' or '.join(_COMPRESSED)}."
            )
        found.setdefault(os.path.realpath(file), file)
    return list(found.values())


def folder_columns(path: Path) -> dict[str, str | None]:
    """The columns that folders named `key=value` stand for."""
    pairs = (folder.split("=", 1) for folder in path.parent.parts if "=" in folder)
    return {unquote(key): None if value == _HIVE_NULL else unquote(value) for key, value in pairs}
