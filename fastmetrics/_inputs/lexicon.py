"""Stems and synonyms from NLTK, asked for once for each distinct word."""

import contextlib
import functools
import io
import os
import threading
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from fastmetrics._runtime.problems import require
from fastmetrics._runtime.types import Array

_N_LEXICOGRAPHER_FILES = 45
# NLTK's WordNet reader shares its open files between callers.
_LOCK = threading.Lock()


class Asker:
    """Remembers a function's answer for each word, for the length of one call."""

    def __init__(self, ask: Callable[[str], Any]) -> None:
        self._ask = functools.cache(ask)

    def __call__(self, words: list[str]) -> list[Any]:
        with _LOCK:
            return list(map(self._ask, words))


def renumbered(words: list[str]) -> tuple[dict[str, int], Array]:
    """A number for each distinct word, and each word's number."""
    numbers: dict[str, int] = {}
    return numbers, np.array([numbers.setdefault(word, len(numbers)) for word in words], np.int32)


def porter_stemmer() -> Callable[[str], str]:
    return require("nltk.stem.porter", "nltk", "Stemming").PorterStemmer().stem


def _nltk_folder() -> Any:
    for name in ("corpora/wordnet", "corpora/wordnet.zip/wordnet/"):
        with contextlib.suppress(LookupError):
            return require("nltk.data", "nltk", "METEOR").find(name)
    raise MissingWordNetError(
        "METEOR's synonyms need WordNet. Run `python -m nltk.downloader wordnet`, name a folder of "
        "WordNet's files with wordnet=, or pass synonyms=False."
    )


class MissingWordNetError(LookupError, OSError):
    """WordNet's files were not found."""


@functools.cache
def _reader(folder: str | None, _process: int) -> Any:
    """Kept for the process, because loading takes seconds. A forked child must not share its files."""

    class Reader(require("nltk.corpus.reader.wordnet", "nltk", "METEOR").WordNetCorpusReader):  # type: ignore[misc]
        def map_wn(self, *_: Any) -> None:
            """Only other languages need the map to another version of WordNet."""

        def open(self, file: str) -> Any:
            if file != "lexnames":
                return super().open(file)
            # Debian's WordNet lacks this list of topics, which has no bearing on synonyms.
            return io.StringIO("".join(f"{i} topic{i} 0\n" for i in range(_N_LEXICOGRAPHER_FILES)))

    if folder is not None:
        if not Path(folder, "index.noun").is_file():
            raise MissingWordNetError(f"{folder} is not a WordNet folder: it has no index.noun.")
        # NLTK reads only from the folders on this list.
        require("nltk.data", "nltk", "METEOR").path.append(folder)
    with warnings.catch_warnings(action="ignore"):
        return Reader(_nltk_folder() if folder is None else folder, None)


def synonyms_in(folder: str | None) -> Callable[[str], set[str]]:
    """Gives the single words that share a sense with a word. None is NLTK's own WordNet."""
    with _LOCK:
        reader = _reader(folder and str(Path(folder).expanduser().resolve()), os.getpid())
    return lambda word: {
        name for sense in reader.synsets(word) for name in sense.lemma_names() if "_" not in name
    }
