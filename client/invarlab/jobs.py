"""What the server does for a user: a collection, recording, model, stimulus set or study."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self
from urllib.parse import quote, urlencode

from invarlab.client import Client, Json, Noun
from invarlab.display import progress_display
from invarlab.errors import NotFoundError
from invarlab.notebook import Figure
from invarlab.saving import TableFormat, save_results

if TYPE_CHECKING:
    from pandas import DataFrame

AnyPath = str | PathLike[str]
State = Literal["running", "succeeded", "partial", "failed", "cancelled"]


class Job:
    """In a spec it stands for its id."""

    def __init__(self, client: Client, noun: Noun, status: Json, progress: bool = True) -> None:
        self.id: str = status["id"]
        self.name: str | None = status["name"]
        self._client, self._noun, self._status, self._progress = client, noun, status, progress
        self._path = f"{noun}/{self.id}"

    def __repr__(self) -> str:
        return f"<{self._path} {self.name or ''}".rstrip() + f": {self._status['state']}>"

    @property
    def status(self) -> Json:
        """As the API gives it. It is asked for again until the job has ended."""
        if self._status["state"] == "running" or "steps" not in self._status:
            self._status = self._client.get(self._path)
        return self._status

    @property
    def state(self) -> State:
        state: State = self._status["state"]
        return self.status["state"] if state == "running" else state

    @property
    def summary(self) -> Json:
        """What it found, or what was understood of a file. Empty without results."""
        return self.status["summary"] or {}

    def wait(self) -> Self:
        """Raises unless it succeeds. An interrupt ends the waiting, and not the job."""
        with progress_display(self._progress) as display:
            self._status = self._client.wait(self._noun, self.status, display.follow)
        return self

    def cancel(self) -> None:
        self._status = self._client.cancel(self._path)

    def delete(self) -> None:
        self._client.delete(self._path)


class JobWithResults(Job):
    """A stimulus set or a study."""

    @property
    def tables(self) -> list[str]:
        return [table["name"] for table in self._client.get(self._result("tables"))]

    @property
    def artifacts(self) -> list[str]:
        """The names of all its files."""
        return [artifact["name"] for artifact in self._client.get(self._result("artifacts"))]

    @property
    def figures(self) -> list[str]:
        return list(self._figure_files())

    def table(self, name: str) -> "DataFrame":
        from invarlab.arrays import frame_of

        return frame_of(self._client.read(self._result(f"tables/{name}.parquet")))

    def figure(self, name: str) -> Figure:
        files = self._figure_files()
        if name not in files:
            raise NotFoundError(f"There is no figure {name!r}. There are: {', '.join(files)}.")
        return Figure(name, self.read(files[name]))

    def read(self, artifact: str) -> bytes:
        return self._client.read(self._result(f"artifacts/{artifact}"))

    def save(self, artifact: str, path: AnyPath) -> Path:
        """One file, of any size."""
        return self._save(self._result(f"artifacts/{artifact}"), path)

    def save_images(self, path: AnyPath, image_set: str | None = None) -> Path:
        """A zip of the stimuli as PNG files, with their manifest. A unit study has several sets."""
        query = f"?{urlencode({'set': image_set})}" if image_set else ""
        return self._save(self._result("images.zip") + query, path)

    def download(self, folder: AnyPath, formats: Sequence[TableFormat] = ("csv",)) -> Path:
        """Everything, as `invarlab run` writes it."""
        out = Path(folder).expanduser()
        summary = {"id": self.id, "state": self.state, **self.summary}
        with progress_display(self._progress) as display:
            save_results(self._client, self._path, summary, out, formats, display)
        return out

    def _save(self, source: str, path: AnyPath) -> Path:
        target = Path(path).expanduser()
        with progress_display(self._progress) as display:
            display.show(f"Downloading {target.name}")
            self._client.download(source, target, display.advance)
        return target

    def _result(self, name: str) -> str:
        return f"{self._path}/{quote(name)}"

    def _figure_files(self) -> dict[str, str]:
        pictures = (name for name in self.artifacts if name.endswith(".png"))
        return {name.removeprefix("figures/").removesuffix(".png"): name for name in pictures}
