"""What a kind of population study provides. It sees arrays and tables, and no service."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

import pandas as pd
from numpy.typing import NDArray

from invarlab_analysis.file_names import file_stem
from invarlab_analysis.recordings.recording import Recording
from invarlab_analysis.report.sections import Section
from invarlab_analysis.stats.cores import Cores
from invarlab_analysis.stats.products import Products
from invarlab_analysis.tables import Tables

PIXELS = "pixels"
StudySpec = TypeVar("StudySpec")
Carried = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class NetworkName:
    """`model`, `weights` and `seed` tell a study's networks apart."""

    model: str
    weights: str
    """`random`, `imagenet`, `taskonomy`, `pretrained`, `checkpoint`, `onnx` or named weights."""
    seed: int | None
    training: str
    """`random`, `imagenet`, `taskonomy`, `pretrained` or `own`."""
    family: str
    """Such as `resnet` or `vit`."""

    @property
    def columns(self) -> dict[str, Any]:
        return {"model": self.model, "weights": self.weights, "seed": self.seed}

    @property
    def stem(self) -> str:
        """Its part of a file's name."""
        return file_stem(self.model, self.weights, self.seed)


@dataclass(frozen=True)
class Context(Generic[StudySpec]):
    spec: StudySpec
    manifest: pd.DataFrame | None
    """A row for each image, in the order of all `Products`: `id`, `class`, `identity`, and any of
    `file`, `level`, `repeat` and a lab's own columns. None in a study without stimuli."""
    cores: Cores
    """Long loops go through it, which is where a cancelled study stops."""
    scratch_file: Callable[[], Path]


@dataclass(frozen=True)
class Measured:
    tables: Tables = field(default_factory=Tables)
    artifacts: dict[str, bytes | Path] = field(default_factory=dict)
    """By a name that no other network of the study uses."""
    carried: dict[str, NDArray[Any]] = field(default_factory=dict)
    """From the baselines to each network's step, and from both to the report. No object arrays."""


@dataclass(frozen=True)
class Results:
    """All that the earlier steps made."""

    networks: Sequence[NetworkName]
    """Those that succeeded, in the spec's order."""
    table: Callable[[str], pd.DataFrame]
    """Empty, without columns, if no step wrote it."""
    carried: Callable[[NetworkName | None], Carried]
    """A network's, or the baselines' for None."""


@dataclass(frozen=True)
class Report:
    sections: Sequence[Section]
    tables: Tables = field(default_factory=Tables)


@dataclass(frozen=True)
class Method(Generic[StudySpec]):
    title: str
    credit: str
    baselines: Callable[
        [Context[StudySpec], Products | None, Mapping[str, Sequence[Recording]]], Measured
    ]
    """Runs first, on the raw pixels and the recordings (by the spec's key that lists them)."""
    network: Callable[
        [Context[StudySpec], NetworkName, Iterable[tuple[str, Products]], Carried], Measured
    ]
    """Runs for each network, on its layers in order. `normalise: zscore` is already applied."""
    report: Callable[[Context[StudySpec], Results], Report]
