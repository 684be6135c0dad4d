"""How reports word cross-level decoding."""

_SPLITS = {
    "identity": "Identities are split into folds, so none is both trained and tested on",
    "run": "Runs are split into folds, so none is both trained and tested on",
    "repeat": "Repeats are split into folds, so none is both trained and tested on",
    "level": "With no repeats to hold out, a level is not tested on itself",
}
MATRIX_CAPTION = (
    "Accuracy after training at one level (rows) and testing at another (columns). Grey cells are "
    "undefined."
)


def decoding_method(decoded: str, split: str) -> str:
    return (
        f"A test pattern is given the {decoded} whose mean pattern at the training level is "
        f"nearest. {_SPLITS[split]}. Each {decoded} counts equally in an accuracy, and brackets "
        "hold 95% Wilson intervals."
    )
