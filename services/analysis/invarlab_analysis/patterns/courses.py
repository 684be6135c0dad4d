"""Each network's rows, and which networks a report has room to draw."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Self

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
            by_network(results.table(name))
            for name in ("invariance", "onset", "likeness", "crossover")
        )
        pixels = invariance[invariance["layer_index"] == 0]
        seeds = Counter((name.model, name.weights) for name in results.networks)
        courses = []
        for name in results.networks:
            seed = f", seed {name.seed}" * (seeds[name.model, name.weights] > 1)
            alike = likeness(name)
            courses.append(
                Course(
                    f"{name.model} ({name.weights}{seed})",
                    layers(name),
                    pixels,
                    _first(onset(name)),
                    {region: alike[alike["region"] == region] for region in regions},
                    _first(crossover(name)) if pair else None,
                )
            )
        return cls(results.networks, courses, regions)

    def by_training(self) -> dict[str, list[Course]]:
        groups = defaultdict(list)
        for name, course in zip(self.names, self.all, strict=True):
            groups[name.training].append(course)
        return groups

    def detailed(self) -> list[tuple[NetworkName, Course]]:
        """The first networks of each training type in turn."""
        turns = [
            each for turn in zip_longest(*self.by_training().values()) for each in turn if each
        ]
        named = zip(self.names, self.all, strict=True)
        return [(name, course) for name, course in named if course in turns[:MAX_DETAILED]]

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
                name = training + f"-{start // _PER_PAGE + 1}" * (len(shown) > _PER_PAGE)
                yield (
                    name,
                    f"{training}: {which}{len(group)} network{'s' * (len(group) > 1)}",
                    page,
                    titles,
                )


def by_network(table: pd.DataFrame) -> Callable[[NetworkName], pd.DataFrame]:
    """Finds a network's rows, of which there may be none."""
    keys = ["source", "weights", "seed"]
    groups = {
        (source, weights, None if pd.isna(seed) else seed): rows
        for (source, weights, seed), rows in (
            table.groupby(keys, dropna=False, sort=False) if len(table) else ()
        )
    }
    return lambda name: groups.get((name.model, name.weights, name.seed), table[:0])


def _first(rows: pd.DataFrame) -> Row:
    return rows.to_dict("records")[0]
