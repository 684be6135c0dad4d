"""Progress on standard error: a bar in a terminal, and plain lines in a log."""

from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Column

from invarlab.client import Json


class Display:
    def __init__(self) -> None:
        # Names such as [b] are users' text, not markup.
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        words = Column(no_wrap=True, overflow="ellipsis", ratio=1)
        self._bar = Progress(
            BarColumn(bar_width=24),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False, table_column=words),
            console=self._console,
            transient=True,
            expand=True,
            refresh_per_second=4,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("", total=1)
        self._announced: set[str] = set()

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.live.stop()

    def say(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)

    def show(self, activity: str) -> None:
        self._bar.update(self._task, description=activity, completed=0)
        if not self._console.is_terminal:
            self.say(activity)

    def advance(self, fraction: float) -> None:
        # Rich stops its clock at 100%.
        self._bar.update(self._task, completed=min(fraction, 0.999))

    def follow(self, status: Json) -> None:
        running = [step["label"] for step in status["steps"] if step["state"] == "running"]
        self._bar.update(self._task, description=" | ".join(running) or "waiting for a worker")
        self.advance(status["progress"])
        for label in running:
            if label not in self._announced and not self._console.is_terminal:
                self.say(f"{status['progress']:4.0%} {label}")
        self._announced.update(running)
