"""Giving a type to columns that a file holds as text, by the part that each plays."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from fastmetrics._inputs.arrow_buffers import string_buffers
from fastmetrics._kernels.fields import plain_integers
from fastmetrics._runtime.problems import require
from fastmetrics._runtime.types import Array

# Labels are numbers if all are written as such, and ids if all are plain integers. Text stays as it is.
Role = Literal["number", "label", "id", "text"]

_MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "\\n"]
_NUMBER = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$|^[+-]?inf(inity)?$"
_CODE = r"^[+-]?(0\d|\d{16})"
_WHOLE_OR_TRUTH = r"(?i)^(-?\d+(\.0)?|true|false)$"
_MAY_GROUP_THOUSANDS = r"^[+-]?[1-9]\d{0,2},\d{3}$"


def _plain_integers(column: Any) -> Array | None:
    """The numbers, if each cell is the one way to write an integer of up to 18 digits."""
    buffers, numbers = string_buffers(column), np.empty(len(column), np.int64)
    if buffers is None:
        return None if len(column) else numbers
    return numbers if plain_integers(*buffers, numbers) else None


class TextColumns:
    """Types each batch alike. A column that turns out otherwise than assumed asks for a new start.

    Attributes:
        assumes_tidy: whether the reader need not look for blank rows or a second header, which takes
            every column. That ends at the first cell that could be from one.
    """

    class RetypedError(Exception):
        """Earlier batches must be read again."""

    def __init__(self, roles: Mapping[str, Role]) -> None:
        self.roles = dict(roles)
        self.arrow = require("pyarrow", "pyarrow", "Reading files")
        self.as_text: set[str] = set()
        self._as_numbers: set[str] = set()
        self._marks: dict[str, str] = {}
        self._spellings: dict[str, str] = {}
        # Whether some labels were all words such as "none", which may yet turn out to be missing numbers.
        self._undecided = False
        self.assumes_tidy = "text" not in self.roles.values()

    @property
    def compute(self) -> Any:
        return require("pyarrow.compute", "pyarrow", "Reading files")

    def stop_assuming(self) -> None:
        if self.assumes_tidy:
            self.assumes_tidy = False
            raise self.RetypedError

    def new_file(self, stored_as_text: list[str]) -> None:
        self._marks.clear()
        for name in stored_as_text:
            self._take_as_text(name)

    def _alike(self, name: str) -> set[str]:
        """True and predicted labels must be of one kind."""
        return {name, *(other for other, role in self.roles.items() if role == self.roles[name] == "label")}

    def _take_as_text(self, name: str) -> None:
        self.as_text |= self._alike(name)
        if self._alike(name) & self._as_numbers:
            self._as_numbers.clear()
            raise self.RetypedError

    def _take_as_numbers(self, name: str) -> None:
        self._as_numbers.add(name)
        if self._undecided and self.roles[name] == "label":
            self._undecided = False
            raise self.RetypedError

    def constant(self, name: str, value: str | None) -> Any:
        return self._typed(name, self.arrow.array([value], self.arrow.string()), 0)[0]

    def typed(self, name: str, column: Any, first_row: int) -> Any:
        if column.null_count:
            self.stop_assuming()
        if self.arrow.types.is_floating(column.type):
            return column
        of_integers = self.roles[name] in ("label", "id") and name not in self.as_text
        if of_integers and (numbers := _plain_integers(column)) is not None:
            self._take_as_numbers(name)
            return numbers
        return self._typed(name, column, first_row)

    def _typed(self, name: str, column: Any, first_row: int) -> Any:
        role, compute = self.roles[name], self.compute
        if self.arrow.types.is_list(column.type):
            single = role == "text" and compute.all(compute.equal(column.value_lengths(), 1)).as_py()
            return column.flatten() if single else column
        if role == "text":
            return column.fill_null("")
        if role == "number":
            return self._numbers(name, column, first_row)
        encoded = column.dictionary_encode()
        names = compute.utf8_trim_whitespace(encoded.dictionary)
        if (
            self.assumes_tidy
            and compute.any(compute.is_in(names, self.arrow.array(["", name, f"\ufeff{name}"]))).as_py()
        ):
            self.stop_assuming()
        if name not in self.as_text:
            numbers = self._label_numbers(name, names) if role == "label" else self._id_numbers(names)
            if numbers is None:
                self._take_as_text(name)
            elif role == "label" and not numbers.drop_null() and not self._alike(name) & self._as_numbers:
                self._undecided = True
            else:
                self._take_as_numbers(name)
                return numbers.take(encoded.indices)
        if role == "label":
            self._refuse_two_spellings(name, names)
        return self.arrow.DictionaryArray.from_arrays(encoded.indices, self._without(names, [""]))

    def _refuse_two_spellings(self, name: str, names: Any) -> None:
        """Among words, `1` and `1.0` would be two classes."""
        names = names.filter(self.compute.match_substring_regex(names, _WHOLE_OR_TRUTH))
        meant = self._without_point(self._spelled_plainly(names))
        for spelling, value in zip(names.to_pylist(), meant.to_pylist(), strict=True):
            if (first := self._spellings.setdefault(value, spelling)) != spelling:
                raise ValueError(
                    f"column {name!r} has {spelling!r}, and there is also {first!r}. Some labels are words, "
                    "so those two would be different classes. Spell them alike, or remove the words."
                )

    def _without_point(self, names: Any) -> Any:
        return self.compute.replace_substring_regex(names, r"\.0$", "")

    def _without(self, values: Any, missing: list[str]) -> Any:
        return self.compute.if_else(self.compute.is_in(values, self.arrow.array(missing)), None, values)

    def _all_match(self, values: Any, pattern: str) -> bool:
        return self.compute.all(self.compute.match_substring_regex(values, pattern), min_count=0).as_py()

    def _id_numbers(self, names: Any) -> Any:
        # pandas writes 7 as 7.0 if another row has none.
        names = self._without_point(self._without(names, [""]))
        return names.cast("int64") if _plain_integers(names.drop_null()) is not None else None

    def _spelled_plainly(self, values: Any) -> Any:
        compute = self.compute
        values = self._without(compute.utf8_lower(compute.utf8_trim_whitespace(values)), _MISSING)
        for word, digit in (("true", "1"), ("false", "0")):
            values = compute.if_else(compute.equal(values, word), digit, values)
        return compute.replace_substring(values, "−", "-")

    def _label_numbers(self, name: str, names: Any) -> Any:
        plain = self._spelled_plainly(names)
        if _plain_integers(plain.drop_null()) is not None:
            are_words = self._all_match(names, "(?i)^(true|false|)$")
            return plain.cast("int64").cast("bool" if are_words else "int64")
        if (
            not self._all_match(plain, _NUMBER)
            or self.compute.any(self.compute.match_substring_regex(plain, _CODE)).as_py()
        ):
            return None
        numbers = self._numbers(name, plain, None)
        try:
            return numbers.cast("int64")
        except self.arrow.ArrowInvalid:
            return numbers

    def _numbers(self, name: str, column: Any, first_row: int | None) -> Any:
        compute = self.compute
        if self._marks.get(name) != ",":
            try:
                numbers = column.cast("float64")
            except self.arrow.ArrowInvalid:
                if first_row is not None:
                    self.stop_assuming()
            else:
                if name not in self._marks and compute.any(compute.match_substring(column, ".")).as_py():
                    self._marks[name] = "."
                return numbers
        plain = self._spelled_plainly(column)

        def refuse(bad: Any, why: str) -> None:
            if (row := compute.index(bad, True).as_py()) >= 0:
                where = "" if first_row is None else f" at data row {first_row + row + 1}"
                raise ValueError(f"column {name!r} has {column[row].as_py()!r}{where}, which {why}.")

        refuse(compute.invert(compute.match_substring_regex(plain, _NUMBER)), "is not a plain number")
        commas, points = (compute.match_substring(plain, mark) for mark in ",.")
        if name not in self._marks and compute.any(points).as_py():
            self._marks[name] = "."
        if name not in self._marks and compute.any(commas).as_py():
            if self._all_match(plain.filter(commas), _MAY_GROUP_THOUSANDS):
                refuse(
                    commas, "may have a decimal comma or a thousands separator; save it with a decimal point"
                )
            self._marks[name] = ","
        refuse(points if self._marks.get(name) == "," else commas, "has another decimal mark than other rows")
        return compute.replace_substring(plain, ",", ".").cast("float64")
