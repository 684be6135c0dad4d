"""A study and its results."""

import json
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from invarlab.client import Json
from invarlab.errors import PartialError, SpecError
from invarlab.jobs import AnyPath, JobWithResults
from invarlab.notebook import Report
from invarlab.spec_file import json_of

if TYPE_CHECKING:
    from pandas import DataFrame
    from xarray import DataArray


class Study(JobWithResults):
    _may_be_partial = False

    def wait(self, allow_partial: bool = False) -> Self:
        """Raises unless it succeeds. An interrupt ends the waiting, and not the study."""
        super().wait()
        self._may_be_partial = allow_partial
        if self.state == "partial" and not allow_partial:
            raise PartialError(f"{self._shortfall} `allow_partial=True` accepts the rest.")
        return self

    @property
    def findings(self) -> list[str]:
        return [
            (f"{each['model']}, {each['layer']}: " if "layer" in each else "") + each["text"]
            for each in self.summary.get("findings", [])
        ]

    @property
    def failures(self) -> list[str]:
        """The networks that a partial study lacks, and why."""
        return [f"{each['network']}: {each['detail']}" for each in self.summary.get("failures", [])]

    @property
    def report(self) -> Report:
        return Report(self.read("report.html").decode())

    @property
    def methods(self) -> str:
        """A paragraph with references, in Markdown."""
        return self.read("methods.md").decode()

    @property
    def provenance(self) -> Json:
        found: Json = json.loads(self.read("provenance.json"))
        return found

    def table(self, name: str) -> "DataFrame":
        if self.state == "partial" and not self._may_be_partial:
            warnings.warn(self._shortfall, stacklevel=2)
        return super().table(name)

    def features(self, **where: Any) -> "DataArray":
        """One layer of one network. Choose it by the columns of the table `features`."""
        from invarlab import arrays

        files = self.table("features")
        files = files[files["file"].str.endswith(".npz")]
        if files.empty:
            raise SpecError("The study wrote no .npz files. Add npz to its `formats`.")
        rows = arrays.rows_of_one_file(files, where, self._swept)
        with self._fetched(rows) as path:
            return arrays.features_in(path, self.table("manifest"))

    def rdms(self, **where: Any) -> "DataArray":
        """Of one network's layers or one region's subjects, by the columns of `rsa_rdms`."""
        from invarlab import arrays

        rows = arrays.rows_of_one_file(self.table("rsa_rdms"), where, self._swept)
        with self._fetched(rows) as path:
            return arrays.rdms_in(path, rows)

    def inspect(self, layer: str, unit: int, **keys: Any) -> Json:
        """One unit's mean response by class and level, and its best images."""
        given = {"study": self.id, "layer": layer, "unit": unit} | keys
        with self._client.started("inspections", json_of(given)) as status:
            summary: Json = self._client.wait("inspections", status)["summary"]
        return summary

    def bundle(self, path: AnyPath) -> Path:
        """Write a zip with the spec and every input, which `Lab.run` takes."""
        return self._save(self._result("bundle"), path)

    def _repr_html_(self) -> str:
        lines = [*self.findings, *(f"Failed: {each}" for each in self.failures)]
        items = "".join(f"<li>{escape(line)}</li>" for line in lines)
        title = escape(self.name or "Study")
        return f"<b>{title}</b> <code>{self.id}</code>: {self.state}<ul>{items}</ul>"

    @property
    def _shortfall(self) -> str:
        return f"Study {self.id} is partial. It lacks {' '.join(self.failures)}"

    @property
    def _swept(self) -> list[str]:
        """The columns that a sweep has added."""
        variants = self.summary.get("variants", [])
        return list(dict.fromkeys(name for each in variants for name in each["labels"]))

    @contextmanager
    def _fetched(self, rows: "DataFrame") -> Iterator[Path]:
        """In a sweep, a row's file lies in the folder of the variant that has the row's labels."""
        name, labels = rows["file"].iloc[0], rows.iloc[0][self._swept_in(rows)].dropna()
        found = [each for each in self.artifacts if f"/{each}".endswith(f"/{name}")]
        if len(found) > 1:
            variants = self.table("variants")
            for column in self._swept_in(rows):
                cells = variants[column]
                variants = variants[
                    cells.isin([labels[column]]) if column in labels else cells.isna()
                ]
            found = [each for each in found if each in set(variants["folder"] + f"/{name}")]
        if len(found) != 1:
            raise SpecError(f"Several variants have {name}. Choose one from `artifacts`.")
        with tempfile.TemporaryDirectory() as folder:
            self._client.download(self._result(f"artifacts/{found[0]}"), Path(folder, "array"))
            yield Path(folder, "array")

    def _swept_in(self, rows: "DataFrame") -> list[str]:
        return [column for column in self._swept if column in rows]
