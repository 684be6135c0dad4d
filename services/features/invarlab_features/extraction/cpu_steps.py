"""Faster steps for the CPU."""

from invarlab_features.extraction.replay import Step, verbatim
from invarlab_features.extraction.tape import Tape, Value


def rewritten(tape: Tape) -> list[Step]:
    return [verbatim(operation) for operation in tape.operations]


def fuse(steps: list[Step], shared: set[Value]) -> list[Step]:
    return steps
