"""Progress: a bar in a terminal or a notebook, and plain lines in a log. Never on stdout."""

import builtins
import time
from html import escape
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Column

from invarlab.client import Json

_REDRAW_SECONDS = 0.25


class Display:
    """Plain lines."""

    def __init__(self, quiet: bool = False) -> None:
        # Names such as [b] are users' text, not markup.
        self._console = Console(
            stderr=True, markup=False, highlight=False, emoji=False, quiet=quiet
        )
        self._announced: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def say(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)

    def show(self, activity: str, fraction: float = 0) -> None:
        self.say(activity)

    def advance(self, fraction: float) -> None:
        pass

    def follow(self, status: Json) -> None:
        for label in _running(status):
            if label not in self._announced:
                self.say(f"{status['progress']:4.0%} {label}")
                self._announced.add(label)


class _Bar(Display):
    def follow(self, status: Json) -> None:
        self.show(" | ".join(_running(status)) or "waiting for a worker", status["progress"])


class _TerminalBar(_Bar):
    def __enter__(self) -> Self:
        words = Column(no_wrap=True, overflow="ellipsis", ratio=1)
        self._bar = Progress(
            BarColumn(bar_width=24),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False, table_column=words),
            console=self._console,
            transient=True,
            expand=True,
            refresh_per_second=1 / _REDRAW_SECONDS,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task("", total=1)
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.live.stop()

    def show(self, activity: str, fraction: float = 0) -> None:
        self._bar.update(self._task, description=activity)
        self.advance(fraction)

    def advance(self, fraction: float) -> None:
        # Rich stops its clock at 100%.
        self._bar.update(self._task, completed=min(fraction, 0.999))


class _NotebookBar(_Bar):
    """Plain HTML, so that it needs no widgets."""

    def __enter__(self) -> Self:
        self._activity, self._drawn_at = "", 0.0
        self._output: Any = vars(builtins)["display"]({"text/plain": ""}, raw=True, display_id=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._output.update({"text/plain": ""}, raw=True)

    def show(self, activity: str, fraction: float = 0) -> None:
        self._activity, self._drawn_at = activity, time.monotonic()
        words = f"{fraction:.0%} {activity}"
        bar = f'<progress value="{fraction:.3f}"></progress> {escape(words)}'
        self._output.update({"text/html": bar, "text/plain": words}, raw=True)

    def advance(self, fraction: float) -> None:
        if time.monotonic() - self._drawn_at > _REDRAW_SECONDS:
            self.show(self._activity, fraction)


def progress_display(shown: bool = True) -> Display:
    console = Console(stderr=True)
    if shown and console.is_jupyter:
        return _NotebookBar()
    return _TerminalBar() if shown and console.is_terminal else Display(quiet=not shown)


def _running(status: Json) -> list[str]:
    return [step["label"] for step in status["steps"] if step["state"] == "running"]
