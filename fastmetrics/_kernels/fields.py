"""Splitting lines into fields at blanks, and reading plain decimal numbers."""

import math

import numpy as np

from fastmetrics._kernels.bits import multiply_add
from fastmetrics._kernels.casts import U, float64, int64
from fastmetrics._runtime.jit import inlined, kernel
from fastmetrics._runtime.types import Array

_SPACE, _HASH, _MINUS, _POINT, _ZERO = b" #-.0"
_MAX_DIGITS = 18
_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])


@inlined
def _is_blank(byte: int) -> bool:
    return byte == _SPACE or byte == 9


@inlined
def _ends_line(byte: int) -> bool:
    return byte == 10 or byte == 13


@kernel
def line_end(data: Array, start: int) -> int:
    while start < len(data) and not _ends_line(data[U(start)]):
        start += 1
    return start


@kernel
def split_fields(data: Array, start: int, stop: int, column_of: Array, out: Array) -> tuple[int, int]:
    """Put the span of each line's field `f` in `out[column_of[f], :, row]`, unless that is -1.

    Blank lines and comments are skipped. Returns the number of rows, and the start of the first
    line with too few fields or -1.
    """
    i, end, row = U(start), U(stop), 0
    while i < end:
        line_start = i
        for field in range(len(column_of)):
            while i < end and _is_blank(data[i]):
                i += U(1)
            if i == end or _ends_line(data[i]) or (field == 0 and data[i] == _HASH):
                if field:
                    return row, int64(line_start)
                row -= 1
                break
            first = i
            while i < end and (data[i] > _SPACE or not (_is_blank(data[i]) or _ends_line(data[i]))):
                i += U(1)
            if column_of[field] >= 0:
                out[U(column_of[field]), 0, U(row)], out[U(column_of[field]), 1, U(row)] = first, i
        row += 1
        while i < end and not _ends_line(data[i]):
            i += U(1)
        i += U(1)
    return row, -1


@kernel
def plain_integers(data: Array, edges: Array, out: Array) -> bool:
    """Read integers such as `-12`. Returns False at any other text, such as `007`, `+1` or `-0`."""
    for row in range(len(out)):
        start, stop = U(edges[row]), U(edges[row + 1])
        first = start + U(start < stop and data[start] == _MINUS)
        if not U(0) < stop - first <= U(_MAX_DIGITS) or ((data[first] == _ZERO) & (stop - start > U(1))):
            return False
        whole = 0
        for i in range(first, stop):
            digit = int64(data[i]) - _ZERO
            if not 0 <= digit <= 9:
                return False
            whole = whole * 10 + digit
        out[row] = whole if first == start else -whole
    return True


@kernel
def plain_decimals(data: Array, starts: Array, stops: Array, out: Array) -> None:
    """Read numbers such as `-12.5`, and give NaN for any other text. NumPy's parser holds the GIL."""
    for row in range(len(out)):
        start, stop = U(starts[row]), U(stops[row])
        negative = data[start] == _MINUS
        whole = digits = zeros = 0
        point = stop
        for i in range(start + U(negative), stop):
            digit = int64(data[i]) - _ZERO
            if 0 <= digit <= 9:
                whole = whole * 10 + digit
                zeros += (digit == 0) & (zeros == digits)
                digits += 1
            elif data[i] == _POINT and point == stop:
                point = i
            else:
                digits = 0
                break
        decimals = int64(stop - point) - (point < stop)
        if digits == 0 or digits - zeros > _MAX_DIGITS or digits > 22:
            out[row] = math.nan
            continue
        # One division is exact up to 2**53; past that, the exact remainder corrects it.
        rounded, scale = float64(whole), _POWERS_OF_TEN[U(decimals)]
        value = rounded / scale
        if whole > 1 << 53:
            value += (multiply_add(-value, scale, rounded) + (whole - int64(rounded))) / scale
        out[row] = -value if negative else value
