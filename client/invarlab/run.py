"""From a spec, a spec file or a bundle to a study. The command line and `Lab` both go this way."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from invarlab.bundles import Bundle, read_bundle
from invarlab.client import Client, Json
from invarlab.display import Display
from invarlab.importing import with_ids
from invarlab.jobs import AnyPath
from invarlab.spec_file import SpecFile, read_spec, spec_of
from invarlab.study import Study

Spec = AnyPath | Mapping[str, Any]


class Prepared:
    """It is read and checked at once, before there is a server."""

    def __init__(self, spec: Spec, results: Path | None = None) -> None:
        """The folder of `results` is never uploaded, even if it lies among the inputs."""
        self._results = results
        self._source: SpecFile | Bundle
        if isinstance(spec, Mapping):
            self._source = spec_of("studies", spec)
        else:
            path = Path(spec).expanduser()
            self._source = read_bundle(path) if path.suffix.lower() == ".zip" else read_spec(path)

    def with_ids(self, client: Client, display: Display) -> Json:
        if isinstance(self._source, Bundle):
            return self._source.with_ids(client, display)
        return with_ids(client, self._source, display, self._results)

    def run(self, client: Client, display: Display) -> Json:
        """The status of a study that has results."""
        with client.started("studies", self.with_ids(client, display)) as status:
            display.show(f"Study {status['id']}")
            return client.wait("studies", status, display.follow)

    def estimate(self, client: Client, display: Display) -> Json:
        """The spec's files are uploaded and imported, since the counts depend on them."""
        with client.started("dry-runs", self.with_ids(client, display)) as status:
            summary: Json = client.wait("dry-runs", status, display.tell_delays)["summary"]
        return summary

    def differences(self, study: Study) -> list[str]:
        """How a study differs from the run that its bundle came from."""
        source = self._source
        return source.differences(study.provenance) if isinstance(source, Bundle) else []

    @property
    def is_bundle(self) -> bool:
        return isinstance(self._source, Bundle)
