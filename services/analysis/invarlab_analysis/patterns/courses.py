"""Each network's rows, and which networks a report has room to draw."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Self

import pandas as pd

from invarlab_analysis.figures.pattern_layers import Course, Row
from invarlab_analysis.populations.method import NetworkName, Results

MAX_DETAILED = 3
MAX_DRAWN = 120
_PER_PAGE = 30


@dataclass(frozen=True, eq=False)
class Courses:
    names: Sequence[NetworkName]
    all: Sequence[Course]
    regions: Sequence[str]
    """The crossover's high and low regions come first."""

    @classmethod
    def of(cls, results: Results) -> Self:
        baselines, invariance = results.carried(None), results.table("invariance")
        recorded = baselines["regions"].tolist() if "regions" in baselines else []
        pair = [recorded[place] for place in baselines.get("high_and_low", [])]
        regions = list(dict.fromkeys([*pair, *recorded]))
        layers, onset, likeness, crossover = (
            _by_network(results.table(name))
            for name in ("invariance", "onset", "likeness", "crossover")
        )
        pixels = invariance[invariance["layer_index"] == 0]
        seeds = Counter((name.model, name.weights) for name in results.networks)
        courses = []
        for name in results.networks:
            key = _key(name.model, name.weights, name.seed)
            seed = f", seed {name.seed}" * (seeds[name.model, name.weights] > 1)
            by_region = likeness[key].groupby("region") if regions else None
            courses.append(
                Course(
                    f"{name.model} ({name.weights}{seed})",
                    layers[key],
                    pixels,
                    _first(onset[key]),
                    {
                        region: by_region.get_group(region)
                        for region in regions
                        if by_region is not None
                    },
                    _first(crossover[key]) if pair else None,
                )
            )
        return cls(results.networks, courses, regions)

    def by_training(self) -> dict[str, list[Course]]:
        groups = defaultdict(list)
        for name, course in zip(self.names, self.all, strict=True):
            groups[name.training].append(course)
        return groups

    def detailed(self) -> list[tuple[NetworkName, Course, str]]:
        """The first networks of each training type in turn, each with a name fit for a file."""
        turns = [
            each for turn in zip_longest(*self.by_training().values()) for each in turn if each
        ]
        return [
            (name, course, f"{place}-{_slug(course.title)}")
            for place, (name, course) in enumerate(zip(self.names, self.all, strict=True), 1)
            if course in turns[:MAX_DETAILED]
        ]

    def pages(self) -> Iterator[tuple[str, str, list[Course], list[str]]]:
        """Small multiples: a name for the file, a heading, the networks and their titles."""
        if len(self.all) <= MAX_DETAILED:
            return
        for training, group in self.by_training().items():
            shown = group[: max(1, MAX_DRAWN * len(group) // len(self.all))]
            for start in range(0, len(shown), _PER_PAGE):
                page = shown[start : start + _PER_PAGE]
                which = f"{start + 1} to {start + len(page)} of " * (len(page) < len(group))
                titles = [
                    each.title.replace(f" ({training})", "").replace(f"({training}, ", "(")
                    for each in page
                ]
                name = _slug(training) + f"-{start // _PER_PAGE + 1}" * (len(shown) > _PER_PAGE)
                yield (
                    name,
                    f"{training}: {which}{len(group)} network{'s' * (len(group) > 1)}",
                    page,
                    titles,
                )


def rows_of(table: pd.DataFrame, name: NetworkName) -> pd.DataFrame:
    same_seed = table["seed"].isna() if name.seed is None else table["seed"] == name.seed
    return table[(table["source"] == name.model) & (table["weights"] == name.weights) & same_seed]


def _by_network(table: pd.DataFrame) -> dict[tuple[Any, ...], pd.DataFrame]:
    if table.empty:
        return {}
    groups = table.groupby(["source", "weights", "seed"], dropna=False, sort=False)
    return {_key(*key): rows for key, rows in groups}


def _key(model: Any, weights: Any, seed: Any) -> tuple[Any, ...]:
    return model, weights, None if pd.isna(seed) else int(seed)


def _first(rows: pd.DataFrame) -> Row:
    return rows.to_dict("records")[0]


def _slug(text: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", text.lower()))[:60]
