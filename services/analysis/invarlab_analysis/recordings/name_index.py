"""Finds a stimulus by any of the ways in which people write its name."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

_SUFFIX = re.compile(r"\.(png|jpe?g|tiff?|bmp|gif|webp|p[gp]m|off|obj|ply|stl|glb)$", re.IGNORECASE)
_WHOLE_NUMBER = re.compile(r"^0*(\d+)(\.0+)?$", re.ASCII)


def _spellings(name: str) -> list[str]:
    """From the strictest to the loosest. A spreadsheet turns 01 into 1."""
    path = unicodedata.normalize("NFC", name).replace("\\", "/")
    stem = _SUFFIX.sub("", path)
    folder, slash, last = stem.casefold().rpartition("/")
    return [path, stem, folder + slash + _WHOLE_NUMBER.sub(r"\1", last)]


def _without_folders(path: str) -> list[str]:
    return [path[slash.end() :] for slash in re.finditer("/", path)]


class NameIndex:
    def __init__(self, names: Iterable[tuple[str, int]]) -> None:
        """Each name with a row that it stands for."""
        self._whole: defaultdict[tuple[int, str], set[int]] = defaultdict(set)
        self._tails: defaultdict[tuple[int, str], set[int]] = defaultdict(set)
        for name, row in names:
            for tier, spelling in enumerate(_spellings(name)):
                self._whole[tier, spelling].add(row)
                for tail in _without_folders(spelling):
                    self._tails[tier, tail].add(row)

    def rows(self, name: str) -> set[int]:
        """By the strictest spelling that fits any. Either side may lack leading folders, but
        cats/1 never finds dogs/1."""
        for tier, spelling in enumerate(_spellings(name)):
            found = [
                self._whole.get((tier, spelling)),
                self._tails.get((tier, spelling)),
                *(self._whole.get((tier, tail)) for tail in _without_folders(spelling)),
            ]
            if rows := next(filter(None, found), None):
                return rows
        return set()


def some(names: Iterable[object], most: int = 5) -> str:
    """A list for a message, which stays short."""
    every = list(names)
    more = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(repr(str(name)[:100]) for name in every[:most]) + more


def did_you_mean(name: str, known: Sequence[str]) -> str:
    close = difflib.get_close_matches(name, known, n=1)
    return f" Is {name!r} meant to be {close[0]!r}?" if close else ""
