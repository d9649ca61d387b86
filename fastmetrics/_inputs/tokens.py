"""Hypotheses and their references as numbered tokens, a block of rows at a time."""

import functools
import unicodedata
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.sentences import as_texts, each_reference
from fastmetrics._inputs.tokenizers import TOKENIZERS
from fastmetrics._kernels import tokens as kernels
from fastmetrics._ordering.dictionary import numbered
from fastmetrics._ordering.texts import Texts
from fastmetrics._runtime.threads import over_blocks
from fastmetrics._runtime.types import Array, frozen

# Python lowers these by their context, or into two characters.
_IRREGULAR_CAPITALS = "Σİ"
_MAX_ROW_BYTES = 10**8


class Tokens(NamedTuple):
    """The texts of a block: its hypotheses, then their references, laid out as `_kernels.matching` says.

    Attributes:
        ids: equal tokens have equal ids; those are places in `words`, or else single characters.
        alphabet: the code point of each character's number.
        places: where each token starts among `characters`, and `bounds` each text's start and stop.
    """

    ids: Array
    offsets: Array
    owners: Array
    words: Texts | None
    alphabet: Array
    characters: Array
    places: Array
    bounds: Array

    @property
    def n_rows(self) -> int:
        return len(self.owners) - 1

    @property
    def lengths(self) -> tuple[Array, Array]:
        """For each reference: its hypothesis's number of tokens, and its own."""
        lengths = np.diff(self.offsets)
        return lengths[: self.n_rows].repeat(np.diff(self.owners)), lengths[self.n_rows :]

    def spelled(self) -> list[str]:
        """The distinct words."""
        assert self.words is not None
        dtype = np.min_scalar_type(len(self.alphabet) - 1)
        spaced = self.words.packed(gap=dtype.itemsize)
        codes = self.alphabet[spaced.data.view(dtype)]
        codes[spaced.stops // dtype.itemsize] = ord(" ")
        return codes.tobytes().decode("utf-32-le", "surrogatepass").split(" ")[:-1]

    def kept(self, keep: Array) -> Self:
        offsets = np.append(0, keep.cumsum())[self.offsets]
        return self._replace(ids=self.ids[keep], places=self.places[keep], offsets=offsets)

    def best(self, scores: Array) -> Array:
        """Each row's reference with the highest score; of equal ones, the first."""
        if len(scores) == self.n_rows:
            return np.arange(self.n_rows)
        highest = np.maximum.reduceat(scores, self.owners[:-1]).repeat(np.diff(self.owners))
        places = np.flatnonzero(scores == highest)
        return places[places.searchsorted(self.owners[:-1])]


@functools.cache
def _ascii_entries(name: str, lowercase: bool) -> Array:
    characters = [chr(code).lower() if lowercase else chr(code) for code in range(128)]
    return np.array(
        [ord(character) | TOKENIZERS[name].flags(character) for character in characters], np.int32
    )


def _beyond_ascii(columns: list[Texts]) -> str:
    seen = np.zeros(0x110000, bool)
    for texts in columns:
        over_blocks(
            lambda rows, t=texts: kernels.mark_characters(t.data, t.starts[rows], t.stops[rows], seen),  # type: ignore[misc]
            len(texts),
            row_cost=16,
        )
    return "".join(map(chr, np.flatnonzero(seen).tolist()))


class Corpus:
    """A batch's text with one tokeniser. Index it with a slice of rows."""

    def __init__(self, batch: Batch, tokenizer: str, *, lowercase: bool) -> None:
        self.tokenizer, self._by_character = TOKENIZERS[tokenizer], tokenizer in ("char", "every character")
        truth = as_texts(batch.true, batch.names.true, several=True)
        hypotheses = as_texts(batch.pred, batch.names.pred, several=False)
        sizes = truth.stops - truth.starts + hypotheses.stops - hypotheses.starts
        if sizes.max() > _MAX_ROW_BYTES:
            raise ValueError(f"Row {sizes.argmax()} has {sizes.max():,} bytes of text; the limit is 100 MB.")
        references, self._owners = each_reference(truth)
        self._columns, self.row_cost = [hypotheses, references], int(sizes.mean()) // 8 + 4
        present = _beyond_ascii(self._columns)
        composes = self.tokenizer.composes and any(
            unicodedata.category(c)[0] == "M" or "\u1100" <= c <= "\u11ff" for c in present
        )
        if composes or (lowercase and any(capital in present for capital in _IRREGULAR_CAPITALS)):
            self._rewrite(str.lower if lowercase else str, composes)
            present, lowercase = _beyond_ascii(self._columns), False
        self._table = np.zeros(0x110000, np.int32)
        self._table[:128] = _ascii_entries(tokenizer, lowercase)
        meant = [character.lower() if lowercase else character for character in present]
        alphabet = {c: i for i, c in enumerate(dict.fromkeys([*map(chr, range(128)), *meant]))}
        self._table[list(map(ord, present))] = [alphabet[c] | self.tokenizer.flags(c) for c in meant]
        self._alphabet = np.array(list(map(ord, alphabet)), np.int32)
        self._rules = np.zeros((len(self.tokenizer.replacements), 16), np.int32)
        for rule, (old, new) in zip(self._rules, self.tokenizer.replacements, strict=True):
            rule[: 2 + len(old)] = (
                len(old),
                self._table[ord(new)] if new else 0,
                *self._table[list(old.encode())],
            )

    def _rewrite(self, change: Callable[[str], str], composes: bool) -> None:
        for place, texts in enumerate(self._columns):
            strings = map(change, texts.tolist())
            self._columns[place] = Texts.of(
                [unicodedata.normalize("NFC", s) if composes else s for s in strings]
            )

    def __getitem__(self, rows: slice) -> Tokens:
        owners = self._owners[rows.start : rows.stop + 1]
        texts = Texts.joined(
            [self._columns[0][rows].trimmed(), self._columns[1][owners[0] : owners[-1]].trimmed()]
        )
        size = int((texts.stops - texts.starts).sum()) + 2
        characters, (starts, stops) = (
            np.empty(size, np.int32),
            np.empty((2, size), np.int32 if size < 1 << 29 else np.int64),
        )
        offsets, bounds = np.empty(len(texts) + 1, np.int64), np.empty((len(texts), 2), np.int64)
        kernels.tokenize(
            texts.data,
            texts.starts,
            texts.stops,
            self._table,
            self._rules,
            self.tokenizer.ends,
            characters,
            starts,
            stops,
            offsets,
            bounds,
        )
        starts, stops, words = starts[: offsets[-1]], stops[: offsets[-1]], None
        if self._by_character:
            ids = frozen(characters[starts])
        else:
            # Most alphabets fit a byte, and most words then fit two machine words.
            narrow = characters.astype(np.min_scalar_type(len(self._alphabet) - 1))
            if (width := narrow.itemsize) == 4:
                narrow &= kernels.CODE
            words, ids = numbered(Texts(narrow.view(np.uint8), width * starts, width * stops))
        return Tokens(ids, offsets, owners - owners[0], words, self._alphabet, characters, starts, bounds)
