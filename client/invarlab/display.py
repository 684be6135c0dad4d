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
            self._say_once(label, f"{status['progress']:4.0%} {label}")
        self.tell_delays(status)

    def tell_delays(self, status: Json) -> None:
        for delay in delays(status):
            self._say_once(delay, delay)

    def _say_once(self, subject: str, text: str) -> None:
        if subject not in self._announced:
            self._announced.add(subject)
            self.say(text)


class _Bar(Display):
    def follow(self, status: Json) -> None:
        activities = [*_running(status), *delays(status)]
        self.show(" | ".join(activities) or "waiting for a worker", status["progress"])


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


def delays(status: Json) -> list[str]:
    """Why a job, or some of its steps, must wait."""
    causes = dict.fromkeys(step["delay"] for step in status["steps"] if step["delay"])
    return [
        *filter(None, [status["delay"]]),
        *(f"{cause} It will be tried again." for cause in causes),
    ]


def _running(status: Json) -> list[str]:
    return [step["label"] for step in status["steps"] if step["state"] == "running"]
