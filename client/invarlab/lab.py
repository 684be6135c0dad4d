"""The Python client's entrance: a connection to a server, or to the embedded stack."""

import atexit
import warnings
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote, urlencode

from invarlab import importing
from invarlab.client import Json, Noun, job_path
from invarlab.connection import connection
from invarlab.display import Display, progress_display
from invarlab.errors import SpecError
from invarlab.jobs import AnyPath, Job, JobWithResults
from invarlab.run import Prepared, Spec
from invarlab.spec_file import spec_of
from invarlab.study import Study
from invarlab.transport import RETRY_SECONDS

if TYPE_CHECKING:
    from pandas import DataFrame

    from invarlab.in_memory import Data, Images


def connect(
    url: str | None = None,
    api_key: str | None = None,
    *,
    progress: bool = True,
    retry_seconds: float = RETRY_SECONDS,
) -> "Lab":
    """By default $INVARLAB_URL with $INVARLAB_API_KEY, and without that the embedded stack.

    The stack stays up until the end of a `with` block, `close()` or the end of Python.
    """
    return Lab(url, api_key, progress, retry_seconds)


class Lab:
    def __init__(
        self, url: str | None, api_key: str | None, progress: bool, retry_seconds: float
    ) -> None:
        self._progress, self._resources = progress, ExitStack()
        self.client = self._resources.enter_context(
            connection(url, api_key, retry_seconds, progress)
        )
        """The REST API, route by route."""
        atexit.register(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<invarlab at {self.client.url}>"

    def close(self) -> None:
        atexit.unregister(self.close)
        self._resources.close()

    def submit(self, spec: Spec) -> Study:
        """Upload what a spec names, and start its study. It is a mapping, a file or a bundle."""
        with self._display() as display:
            document = Prepared(spec).with_ids(self.client, display)
        return self._study(self.client.submit("studies", document))

    def run(self, spec: Spec, allow_partial: bool = False) -> Study:
        """Submit and wait. An interrupt cancels the study; its finished steps stay."""
        prepared = Prepared(spec)
        with self._display() as display:
            status = prepared.run(self.client, display)
        study = self._study(status).wait(allow_partial)
        if differences := prepared.differences(study):
            warnings.warn("\n".join(["Unlike the bundle's run:", *differences]), stacklevel=2)
        return study

    def estimate(self, spec: Spec) -> Json:
        """What a study would take: images, steps, memory and disk."""
        with self._display() as display:
            return Prepared(spec).estimate(self.client, display)

    def study(self, study_id: str) -> Study:
        return self._study(self.client.get(job_path("studies", study_id)))

    def stimulus_set(self, set_id: str) -> JobWithResults:
        return self._stimulus_set(self.client.get(job_path("stimulus-sets", set_id)))

    def studies(self) -> list[Study]:
        """The newest first, as are collections, recordings and stimulus sets."""
        return [self._study(each) for each in self.client.items("studies?limit=500")]

    def collections(self) -> list[Job]:
        return [self._job("collections", each) for each in self.client.items("collections")]

    def recordings(self) -> list[Job]:
        return [self._job("recordings", each) for each in self.client.items("recordings")]

    def stimulus_sets(self) -> list[JobWithResults]:
        return [self._stimulus_set(each) for each in self.client.items("stimulus-sets")]

    def models(self, search: str = "") -> list[Json]:
        """The project's own and the zoo's. timm's are listed only for a search."""
        return list(self.client.items(f"models?{urlencode({'search': search})}"))

    def layers(
        self, model: str | Job, layers: str | Sequence[str] = "all", size: int | None = None
    ) -> list[Json]:
        name = model.id if isinstance(model, Job) else quote(model, safe="")
        query = urlencode({"layers": layers} | ({"size": size} if size else {}), doseq=True)
        return list(self.client.items(f"models/{name}/layers?{query}"))

    def upload(self, source: "AnyPath | Data") -> str:
        """The id of a file, a folder as a zip, bytes, a frame, an array or arrays by name."""
        if isinstance(source, str | PathLike):
            with self._display() as display:
                return importing.upload(self.client, Path(source).expanduser(), display)
        from invarlab.in_memory import as_file

        with as_file(source) as file:
            return self.client.upload(file)

    def add_collection(
        self, source: "AnyPath | Images", labels: "DataFrame | None" = None, **keys: Any
    ) -> Job:
        """A folder or zip; or uint8 images, by id or in a sequence, with their manifest's rows."""
        if isinstance(source, str | PathLike):
            given: Json = {"path": source}
            if labels is not None:
                raise SpecError("`labels` is for images in memory. Put a manifest.csv in a folder.")
        else:
            from invarlab.in_memory import as_image_zip

            with as_image_zip(source, labels) as file:
                given = {"name": "images", "upload": self.client.upload(file)}
        return self._job("collections", self.add("collections", given | keys))

    def add_recording(self, source: "AnyPath | Data | None" = None, **keys: Any) -> Job:
        """A file, a frame, an array or arrays by name; or `simulate=`. `labels` may be a frame."""
        if isinstance(source, str | PathLike):
            keys["path"] = source
        elif source is not None:
            keys = {"name": "the uploaded data", "upload": self.upload(source)} | keys
        if not isinstance(labels := keys.pop("labels", None), str | PathLike | None):
            labels = self.upload(labels)
        if labels is not None:
            keys["labels"] = labels
        return self._job("recordings", self.add("recordings", keys))

    def add_model(self, name: AnyPath, **keys: Any) -> Job:
        """An architecture with a file of `weights`, or an ONNX file."""
        return self._job("models", self.add("models", {"name": name} | keys))

    def add_stimulus_set(self, collection: AnyPath | Job, **design: Any) -> JobWithResults:
        return self._stimulus_set(self.add("stimulus-sets", {"collection": collection} | design))

    def add(self, noun: Noun, given: Mapping[str, Any]) -> Json:
        """The status of any of those four, from the keys that a spec file has for it."""
        spec = spec_of(noun, given)
        with self._display() as display:
            document = importing.with_ids(self.client, spec, display)
            return importing.imported(self.client, noun, document, display)

    def doctor(self) -> list[Json]:
        """Each part's `name`, whether it is `ok`, and a `detail`."""
        return list(self.client.get("doctor")["checks"])

    def _display(self) -> Display:
        return progress_display(self._progress)

    def _job(self, noun: Noun, status: Json) -> Job:
        return Job(self.client, noun, status, self._progress)

    def _stimulus_set(self, status: Json) -> JobWithResults:
        return JobWithResults(self.client, "stimulus-sets", status, self._progress)

    def _study(self, status: Json) -> Study:
        return Study(self.client, "studies", status, self._progress)
