"""How reports word cross-level decoding."""

from collections.abc import Iterable

_SPLITS = {
    "identity": "Identities are split into folds, so none is both trained and tested on",
    "run": "Runs are split into folds, so none is both trained and tested on",
    "repeat": "Repeats are split into folds, so none is both trained and tested on",
    "level": "Where nothing can be held out, a level is not tested on itself",
}
MATRIX_CAPTION = (
    "Accuracy after training at one level (rows) and testing at another (columns). Grey cells are "
    "undefined."
)


def decoding_method(decoded: Iterable[str], splits: Iterable[str]) -> str:
    """From a table's columns `decoded` and `split`."""
    noun = " or ".join(sorted(set(decoded)))
    return (
        f"A test pattern is given the {noun} whose mean pattern at the training level is nearest. "
        f"{'. '.join(_SPLITS[split] for split in dict.fromkeys(splits))}. Each {noun} counts "
        "equally in an accuracy, and brackets hold 95% Wilson intervals."
    )
