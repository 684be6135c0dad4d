"""What a command prints, and with which code it exits."""

import json
import os
import signal
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from invarlab.errors import InvarlabError

if TYPE_CHECKING:
    from invarlab.lab import Lab

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value, and nothing else.")]

INTERRUPTED, BROKEN_PIPE = 130, 141


@dataclass(frozen=True)
class Output:
    as_json: bool

    def give(self, value: object, text: str) -> None:
        if self.as_json or text:
            print(json.dumps(value, indent=2) if self.as_json else text, flush=True)

    def rows(self, rows: Sequence[Mapping[str, Any]], *columns: str) -> None:
        self.give(rows, aligned([columns, *([row[key] for key in columns] for row in rows)]))


def aligned(rows: Sequence[Sequence[object]]) -> str:
    lines = [[_text(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _text(cell: object) -> str:
    if isinstance(cell, list):
        return ", ".join(map(str, cell))
    return "-" if cell is None else str(cell)


def say(text: str) -> None:
    print(text, file=sys.stderr)


@contextmanager
def reporting(
    as_json: bool, stopped: str = "Stopped. Run the same command again to resume."
) -> Iterator[Output]:
    # A scheduler's SIGTERM or a closed terminal means the same as Ctrl-C, except under nohup.
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if stop != signal.SIGHUP or signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, signal.default_int_handler)
    output = Output(as_json)
    try:
        yield output
    except BrokenPipeError:
        # As after `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(BROKEN_PIPE)
    except (InvarlabError, OSError, KeyboardInterrupt) as error:
        is_stop = isinstance(error, KeyboardInterrupt)
        say(stopped if is_stop else f"Error: {error}")
        problem = {"type": type(error).__name__, "detail": stopped if is_stop else str(error)}
        output.give({"error": problem | {"errors": getattr(error, "errors", [])}}, "")
        sys.exit(INTERRUPTED if is_stop else getattr(error, "exit_code", 1))


@contextmanager
def connected(as_json: bool) -> Iterator[tuple["Lab", Output]]:
    with reporting(as_json) as output:
        from invarlab.lab import connect

        with connect() as lab:
            yield lab, output
