"""What each tokeniser makes of each character."""

import string
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

from fastmetrics._kernels.tokens import (
    ALONE,
    BARE,
    DASH,
    DIGIT,
    EDGE,
    IDEOGRAPH,
    MARKUP,
    PADDED,
    PUNCTUATION,
    SPACE,
    STRIPPED,
)
from fastmetrics._runtime.problems import require

_KANA_AND_HAN = (
    (0x3005, 0x3007),
    (0x3041, 0x30FF),
    (0x31F0, 0x31FF),
    (0x3400, 0x4DBF),
    (0x4E00, 0x9FFF),
    (0xF900, 0xFAFF),
    (0xFF66, 0xFF9D),
    (0x20000, 0x3FFFF),
)
# What sacrebleu's `zh` splits off. The first range is there by an accident that published scores include.
_ZH = (
    (0x2001, 0x2A6D),
    (0x2E80, 0x2FDF),
    (0x2FF0, 0x303F),
    (0x3100, 0x312F),
    (0x31A0, 0x31EF),
    (0x3200, 0x4DB5),
    (0x4E00, 0x9FBB),
    (0xF900, 0xFA2D),
    (0xFA30, 0xFA6A),
    (0xFA70, 0xFAD9),
    (0xFE10, 0xFE1F),
    (0xFE30, 0xFE4F),
    (0xFF00, 0xFFEF),
)
_VARIATION_SELECTORS = ((0xFE00, 0xFE0F), (0xE0100, 0xE01EF))


class Tokenizer(NamedTuple):
    """Attributes:
    flags: the flags of a character, after any lowering.
    replacements: applied in turn to a text that has a `MARKUP` character.
    composes: whether accents are first joined to their letters.
    """

    flags: Callable[[str], int]
    ends: int = BARE
    replacements: tuple[tuple[str, str], ...] = ()
    composes: bool = False


def _within(character: str, ranges: tuple[tuple[int, int], ...]) -> bool:
    return any(low <= ord(character) <= high for low, high in ranges)


def _spaces(character: str) -> int:
    return SPACE * character.isspace()


def _mteval(character: str) -> int:
    if character in string.digits:
        return DIGIT
    special = {".": PUNCTUATION, ",": PUNCTUATION, "-": DASH, "'": 0}
    return special.get(character, ALONE if character in string.punctuation else _spaces(character))


def _13a(character: str) -> int:
    return _mteval(character) | MARKUP * (character in "<&\n") | IDEOGRAPH * _within(character, _KANA_AND_HAN)


def _zh(character: str) -> int:
    return _mteval(character) or ALONE * _within(character, _ZH)


def _international(character: str) -> int:
    # sacrebleu goes by this library's Unicode tables, which are newer than Python's.
    found = require("regex", "regex", "tokenize='intl'").match(r"(\p{N})|(\p{P})|(\p{S})", character)
    return _spaces(character) if found is None else (DIGIT, PUNCTUATION, ALONE)[found.lastindex - 1]


def _letters(character: str) -> int:
    if unicodedata.category(character)[0] not in "LMN" or _within(character, _VARIATION_SELECTORS):
        return SPACE
    return ALONE * _within(character, _KANA_AND_HAN)


_ENTITIES = (("&quot;", '"'), ("&amp;", "&"), ("&lt;", "<"), ("&gt;", ">"))
TOKENIZERS = {
    "13a": Tokenizer(_13a, PADDED, (("<skipped>", ""), ("-\n", ""), *_ENTITIES)),
    "intl": Tokenizer(_international),
    "zh": Tokenizer(_zh, STRIPPED),
    "char": Tokenizer(lambda character: _spaces(character) or ALONE),
    "none": Tokenizer(_spaces),
    "every character": Tokenizer(lambda _: ALONE),
    "chrf words": Tokenizer(lambda character: _spaces(character) or EDGE * (character in string.punctuation)),
    "unicode": Tokenizer(_letters, composes=True),
    "ascii": Tokenizer(lambda character: SPACE * (character not in string.ascii_lowercase + string.digits)),
}
