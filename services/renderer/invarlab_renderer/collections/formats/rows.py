"""Text as rows of numbers: the one scanner under every text format."""

import codecs
from dataclasses import dataclass

import numba
import numpy as np
from numpy.typing import NDArray

from invarlab_core.errors import InputError

_LF, _CR, _SPACE, _HASH, _PLUS, _MINUS, _POINT, _SLASH, _BACKSLASH, _ZERO, _E = b"\n\r #+-./\\0e"
_LOWER_CASE = 32
_POWERS_OF_TEN = np.array([float(f"1e{exponent}") for exponent in range(310)])
_FULL_MANTISSA = 10**17

Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Rows:
    """The lines that hold more than a comment. A word that is no number has the value NaN."""

    text: bytes
    values: NDArray[np.float64]  # one per word
    starts: Indices  # each row's first word, in `values`
    lengths: Indices  # each row's number of words
    offsets: Indices  # each row's first byte, in `text`

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, which: slice | NDArray[np.bool_]) -> "Rows":
        return Rows(
            self.text, self.values, self.starts[which], self.lengths[which], self.offsets[which]
        )

    def beginning_with(self, keyword: bytes) -> NDArray[np.bool_]:
        """Which rows have this first word, in either case."""
        text = np.frombuffer(self.text, np.uint8)
        end = self.offsets + len(keyword)
        matches: NDArray[np.bool_] = (text.take(end, mode="clip") <= _SPACE) | (end == len(text))
        for position, letter in enumerate(keyword):
            matches &= text.take(self.offsets + position, mode="clip") | _LOWER_CASE == letter
        return matches

    def numbers(self, first: int | Indices, counts: int | Indices) -> NDArray[np.float64]:
        """`counts` numbers of each row from its column `first` on, one row after another."""
        each = np.full(len(self), counts)
        self.require(first + each <= self.lengths, "has too few numbers")
        numbers, bad_row = _gather(self.values, self.starts + first, each)
        if bad_row >= 0:
            raise self.error(bad_row, "has a value that is not a finite number")
        return numbers

    def integers(self, first: int | Indices, counts: int | Indices) -> Indices:
        numbers = self.numbers(first, counts)
        integers = numbers.clip(-(2**53), 2**53).astype(np.int64)
        wrong = integers != numbers
        if wrong.any():
            row = np.repeat(np.arange(len(self)), counts)[wrong.argmax()]
            raise self.error(int(row), "has a count or index that is not a whole number")
        return integers

    def require(self, holds: NDArray[np.bool_], otherwise: str) -> None:
        if not holds.all():
            raise self.error(int(holds.argmin()), otherwise)

    def error(self, row: int, problem: str) -> InputError:
        offset = self.offsets[row]
        line = len(self.text[: offset + 1].splitlines())
        excerpt = self.text[offset : offset + 80].splitlines()[0].decode(errors="replace")
        return InputError(f"line {line} {problem}: {excerpt!r}")


def scan_rows(text: bytes, start: int = 0, *, slash_ends_number: bool = False) -> Rows:
    """Split `text[start:]` into rows. `#` begins a comment, and a lone `\\` continues a line."""
    if start == 0 and text.startswith(codecs.BOM_UTF8):
        start = len(codecs.BOM_UTF8)
    # Pages that the scan does not reach are never backed by memory.
    most_words = len(text) // 2 + 2
    values = np.empty(most_words)
    starts, offsets = np.empty(most_words, np.int64), np.empty(most_words, np.int64)
    # The final line feed stops every inner loop, so that they need no bounds checks.
    ended = np.frombuffer(text if text.endswith(b"\n") else text + b"\n", np.uint8)
    n = _scan(ended, start, slash_ends_number, values, starts, offsets)
    return Rows(text, values, starts[:n], np.diff(starts[: n + 1]), offsets[:n])


@numba.njit(nogil=True, cache=True)
def _scan(
    text: NDArray[np.uint8],
    start: int,
    slash_ends_number: bool,
    values: NDArray[np.float64],
    starts: Indices,
    offsets: Indices,
) -> int:
    # An unsigned position spares Numba's test for a negative index.
    at, end, one = np.uint64(start), np.uint64(len(text)), np.uint64(1)
    n_words = n_rows = 0
    in_row = continued = False
    while at < end:
        byte = text[at]
        if byte <= _SPACE:
            if byte == _LF or (byte == _CR and text[at + one] != _LF):
                in_row, continued = continued, False
            at += one
            continue
        if byte == _HASH:
            while text[at] != _LF and text[at] != _CR:
                at += one
            continue
        if byte == _BACKSLASH and in_row and text[at + one] <= _SPACE:
            continued = True
            at += one
            continue
        if not in_row:
            starts[n_rows], offsets[n_rows] = n_words, at
            n_rows += 1
        in_row, continued = True, False

        negative = byte == _MINUS
        if negative or byte == _PLUS:
            at += one
        mantissa = exponent = 0
        valid = False
        while _ZERO <= text[at] <= _ZERO + 9:
            if mantissa < _FULL_MANTISSA:
                mantissa = mantissa * 10 + (text[at] - _ZERO)
            else:
                exponent += 1
            valid = True
            at += one
        if text[at] == _POINT:
            at += one
            while _ZERO <= text[at] <= _ZERO + 9:
                if mantissa < _FULL_MANTISSA:
                    mantissa = mantissa * 10 + (text[at] - _ZERO)
                    exponent -= 1
                valid = True
                at += one
        if valid and text[at] | _LOWER_CASE == _E:
            at += one
            sign = -1 if text[at] == _MINUS else 1
            if sign < 0 or text[at] == _PLUS:
                at += one
            written, valid = 0, False
            while _ZERO <= text[at] <= _ZERO + 9:
                written = min(written * 10 + (text[at] - _ZERO), 1 << 40)
                valid = True
                at += one
            exponent += sign * written
        if text[at] > _SPACE and text[at] != _HASH:
            valid = valid and slash_ends_number and text[at] == _SLASH
            while text[at] > _SPACE and text[at] != _HASH:
                at += one

        value = float(mantissa) if valid else np.nan
        if exponent < 0:
            value /= _POWERS_OF_TEN[min(-exponent, len(_POWERS_OF_TEN) - 1)]
        elif exponent > 0 and mantissa > 0:
            value *= _POWERS_OF_TEN[min(exponent, len(_POWERS_OF_TEN) - 1)]
        values[n_words] = -value if negative else value
        n_words += 1
    starts[n_rows] = n_words
    return n_rows


@numba.njit(nogil=True, cache=True)
def _gather(
    values: NDArray[np.float64], starts: Indices, counts: Indices
) -> tuple[NDArray[np.float64], int]:
    """Runs of `values` end to end, and the first run with a value that is not finite, or -1."""
    total = 0
    for count in counts:
        total += max(count, 0)
    gathered = np.empty(total)
    filled = 0
    for run in range(len(starts)):
        for position in range(starts[run], starts[run] + counts[run]):
            if not np.isfinite(values[position]):
                return gathered, run
            gathered[filled] = values[position]
            filled += 1
    return gathered, -1
