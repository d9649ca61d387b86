"""Numbering the distinct strings of a column."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastmetrics._kernels.dictionary import (
    CODE_BITS,
    PLACE_BITS,
    move_slots,
    number_spans,
    number_words,
    renumber,
)
from fastmetrics._ordering.texts import HASH_SEED, Texts
from fastmetrics._runtime.threads import blocks, few_blocks, get_num_threads, run_all
from fastmetrics._runtime.types import Array, frozen

_FEW_STRINGS, _MANY_ROWS = 1 << 14, 1 << 18
_FIRST_ROOM, _HUGE, _BATCH = 1 << 10, 1 << 20, 128


def _longer(array: Array, used: int, length: int) -> Array:
    longer = np.empty(length, array.dtype)
    longer[:used] = array[:used]
    return longer


class _Dictionary:
    """Numbers strings as they first appear. Any threads may `find` at once, while none adds."""

    def __init__(self) -> None:
        self._slots, self._places = np.zeros(4 * _FIRST_ROOM, np.uint64), np.empty(_FIRST_ROOM, np.int64)
        # The first word is left out, or a record there could pass for a free slot.
        self._words, self._used = np.empty(8 * _FIRST_ROOM, np.uint64), np.array([0, 1])

    def __len__(self) -> int:
        return int(self._used[0])

    def _number(self, texts: Texts, places: Array | None, codes: Array, begin: int) -> int:
        table = self._slots, self._words, self._used, places
        states = np.empty(_BATCH, np.uint64) if len(self) >= _FEW_STRINGS else None
        return number_spans(texts.data, texts.starts, texts.stops, HASH_SEED, *table, states, codes, begin)

    def _grow(self) -> None:
        count, n_words = self._used.tolist()
        if count >> CODE_BITS or (len(self._words) >> PLACE_BITS and count < len(self._places)):
            raise ValueError("A column may have at most 2**31 distinct strings, of 32 GB in all.")
        if count < len(self._places):
            self._words = _longer(self._words, n_words, min(4 * len(self._words), 1 << PLACE_BITS))
            return
        # Every collision costs a mispredicted branch, so the table is kept sparse until it is huge.
        old, factor = self._slots, 4 if count < _HUGE else 2
        self._places = _longer(self._places, count, factor * count)
        self._slots = np.zeros(factor * len(self._places), np.uint64)
        move_slots(old, self._slots)

    def add(self, texts: Texts, codes: Array) -> Array:
        """Fill in each string's code."""
        row = 0
        while (row := self._number(texts, self._places, codes, row)) < len(codes):
            self._grow()
        return codes

    def codes_of(self, texts: Texts) -> Array:
        return self.add(texts, np.empty(len(texts), np.int32))

    def find(self, texts: Texts, codes: Array) -> None:
        """Fill in each string's code, or -1."""
        self._number(texts, None, codes, 0)

    def texts(self) -> Texts:
        places, words = self._places[: len(self)], self._words[: self._used[1]]
        lengths = (words.take(places) >> np.uint64(CODE_BITS)).view(np.int64)
        return Texts(words.view(np.uint8), starts := 8 * places + 8, starts + lengths)


def numbered(texts: Texts) -> tuple[Texts, Array]:
    """The distinct strings as they first appear, and each row's place among them; on this thread."""
    known = _Dictionary()
    codes = known.codes_of(texts)
    return known.texts(), frozen(codes)


def factorize_texts(texts: Texts) -> tuple[Texts, Array]:
    """The distinct strings in the order of their bytes, and each row's place among them."""
    return factorize_blocks(texts.__getitem__, len(texts))


def factorize_blocks(
    texts_of: Callable[[Any], Texts], n_rows: int, views_of: Callable[[slice], Array | None] | None = None
) -> tuple[Texts, Array]:
    """`factorize_texts` for a column that is converted some rows at a time.

    `views_of` may give two words for each row that tell its string, so that few rows need converting.
    """
    codes, known = np.empty(n_rows, np.int32), _Dictionary()

    def on_its_own(rows: slice) -> Texts:
        if views_of is not None and (views := views_of(rows)) is not None:
            table, first_rows = np.zeros((4 * _FIRST_ROOM, 3), np.uint64), np.empty(_FIRST_ROOM, np.int64)
            if (count := number_words(views, HASH_SEED, table, codes[rows], first_rows)) >= 0:
                return texts_of(first_rows[:count] + rows.start)
        own = _Dictionary()
        own.add(texts_of(rows), codes[rows])
        return own.texts()

    def unknown_in(rows: slice) -> Texts:
        texts, block = texts_of(rows), codes[rows]
        known.find(texts, block)
        missing = np.flatnonzero(block < 0)
        new, places = numbered(texts[missing])
        block[missing] = places + len(known)
        return new

    # Many strings repeat only across blocks. Those then look them up in one table, which grows between turns.
    if n_rows > _MANY_ROWS:
        known.codes_of(texts_of(slice(0, 2 * _FEW_STRINGS)))
    shared = len(known) > _FEW_STRINGS * 3 // 4
    pieces = blocks(n_rows, row_cost=8) if shared else few_blocks(n_rows)
    found: list[tuple[int, Array]] = []
    while len(found) < len(pieces):
        n_known, turn = len(known) if shared else 0, get_num_threads() * (1 + len(found) // 16)
        news = run_all(unknown_in if shared else on_its_own, pieces[len(found) :][: turn if shared else None])
        found += [(n_known, known.codes_of(new)) for new in news]
    distinct, ranks = known.texts().ranks()
    ranks = ranks.astype(np.int32)
    run_all(
        lambda i: renumber(codes[pieces[i]], ranks[: found[i][0]], ranks.take(found[i][1])),
        range(len(pieces)),
    )
    return distinct, frozen(codes)
