"""`detection`: whether a group of units suffices to detect its target at unseen levels."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from invarlab_analysis.figures.detection import PIXELS, detection_figure, group_labels
from invarlab_analysis.report.sections import (
    Grid,
    Plot,
    Section,
    counted,
    listed,
    mean_and_sd,
    number,
)
from invarlab_analysis.stats.across_networks import Estimate, rank_sum_test, sign_test
from invarlab_analysis.stats.arrays import Indices, Responses
from invarlab_analysis.stats.blocks import joined
from invarlab_analysis.stats.detection import (
    Products,
    Split,
    accuracies,
    activity,
    draw_split,
    products_of,
    summed_products,
)
from invarlab_analysis.studies.analysis import Analysis, LayerResults, values_of
from invarlab_analysis.studies.network import Network
from invarlab_analysis.studies.pixels import Pixels, pixel_blocks
from invarlab_analysis.studies.responses import BLOCK_VALUES
from invarlab_analysis.studies.shown import Manifest
from invarlab_core.db.schema import Json
from invarlab_core.specs.unit_design import UnitDesign

CHANCE = 0.5


def run(network: Network) -> None:
    design, settings = network.design, network.design.spec.detection
    centre = design.axis.reference
    for set_name in ("detection", "distractors"):
        network.layer_responses(set_name, network.layers.studied)
    rows = network.manifest("selectivity").rows(design.classes)[:, 0]
    for layer, matrix in network.layer_responses("selectivity", network.layers.studied).items():
        found = joined(matrix.map(lambda _, block: activity(block, rows, settings.flat_p)))
        unselective = found.unselective(network.any_selective(layer), settings.responsive_share)
        for target in design.targets:
            pools = {
                "invariant": network.typed_units(layer, target, "invariant"),
                "specific_center": network.typed_units(layer, target, "specific", centre),
                "specific_all": network.typed_units(layer, target, "specific"),
                "non_selective": np.flatnonzero(found.flat),
                "responsive_unselective": unselective,
            }
            _detect(network, layer, target, pools)


def on_pixels(pixels: Pixels) -> None:
    design, sets = pixels.design, ("detection", "distractors")
    own, others = map(pixels.manifest, sets)
    for place, target in enumerate(design.targets):
        pixels.advance(place / len(design.targets))
        rows = _image_rows(design, own, others, target)
        images = np.concatenate(list(map(pixels.images, sets, rows)), axis=1)
        products = summed_products(pixel_blocks(images), _trained(design))
        splits = _draw_splits(design, pixels.rng("pixels", target))
        scores = _score_columns(design, (products for _ in splits), splits)
        who = {"model": None, "seed": None, "class": target, "units": PIXELS}
        rest = {"n_units": images.shape[-1], "note": None, "layer": None}
        pixels.tables.add(
            "detection", who | scores | rest | {"stimulus_seed": pixels.stimulus_seed}
        )


def _blocks(network: Network, layer: str, target: str) -> Iterator[tuple[slice, Responses]]:
    """Responses to the task's images, by range: the target's, then the others."""
    ours, theirs = _image_rows(
        network.design, network.manifest("detection"), network.manifest("distractors"), target
    )
    shown, others = (
        network.layer_responses(name, [layer])[layer] for name in ("detection", "distractors")
    )
    step = max(BLOCK_VALUES // (2 * ours.size), 256)
    for start in range(0, shown.n_units, step):
        units = slice(start, min(start + step, shown.n_units))
        both = np.concatenate([shown.columns(units)[ours], others.columns(units)[theirs]], axis=1)
        yield units, both.reshape(-1, both.shape[2])


def _detect(network: Network, layer: str, target: str, pools: dict[str, Indices]) -> None:
    design = network.design
    # A wholly invariant layer has no specific units to be matched with.
    size = min(filter(None, (len(pools["invariant"]), len(pools["specific_center"]))), default=0)
    # All groups meet the same splits, so that they differ in their units alone.
    splits = _draw_splits(design, network.rng("detection_splits", target))
    draws = {}
    for name, pool in pools.items():
        if 0 < size <= len(pool):
            rng = network.rng("detection_units", layer, target, name)
            draws[name] = np.array([rng.choice(pool, size, replace=False) for _ in splits])
    drawn = np.unique([*draws.values()]).astype(np.int64)
    kept = []

    def keeping_drawn_units() -> Iterator[Responses]:
        for units, block in _blocks(network, layer, target):
            kept.append(
                block[:, drawn[(units.start <= drawn) & (drawn < units.stop)] - units.start]
            )
            yield block

    of_all = summed_products(keeping_drawn_units(), _trained(design), network.cores)
    responses = np.hstack(kept)
    for name in (name for name in group_labels(design.axis) if name != PIXELS):
        network.keep_going()
        products = (
            (of_all for _ in splits)
            if name == "all"
            else (products_of(responses[:, drawn.searchsorted(u)]) for u in draws.get(name, ()))
        )
        lack = "too few units" if size else "no invariant and no central units"
        columns = {
            "class": target,
            "units": name,
            **_score_columns(design, products, splits),
            "n_units": network.layers.known[layer].n_units if name == "all" else size,
            "note": None if name in (*draws, "all") else lack,
        }
        where = {"layer": layer, "stimulus_seed": network.stimulus_seed}
        network.tables.add("detection", network.who | columns | where)


def _image_rows(
    design: UnitDesign, detection: Manifest, distractors: Manifest, target: str
) -> tuple[Indices, Indices]:
    """(ranges, n) each: the target's rows in the detection set, and others' in the distractors."""
    others = distractors.rows([name for name in design.classes if name != target])
    # Identity by identity, so that cutting the list short leaves the classes balanced.
    others = others.transpose(1, 2, 0).reshape(len(design.levels.ranges), -1)
    if n_twins := design.scrambled_distractors:
        others = np.hstack([distractors.rows([target], scrambled=True)[0, :, :n_twins], others])
    return detection.rows([target])[0], others[:, : design.spec.detection.identities]


def _trained(design: UnitDesign) -> Indices:
    """Among a task's images, those at the reference level and over the varied range."""
    ranges, n = design.levels.ranges, 2 * design.spec.detection.identities
    return np.concatenate(
        [n * at + np.arange(n) for at in (0, ranges.index(design.levels.varied_range))]
    )


def _draw_splits(design: UnitDesign, rng: np.random.Generator) -> list[Split]:
    settings, n_twins = design.spec.detection, design.scrambled_distractors
    return [
        draw_split(settings.identities, settings.train, n_twins, rng)
        for _ in range(settings.repeats)
    ]


def _score_columns(
    design: UnitDesign, products: Iterable[Products], splits: list[Split]
) -> dict[str, Any]:
    """From the inner products for each split. With none, the accuracies are missing."""
    settings, ranges = design.spec.detection, design.levels.ranges
    varied = design.levels.varied_range
    labels, at = np.arange(2 * settings.identities) < settings.identities, ranges.index(varied)
    scores = [
        np.r_[
            accuracies(each, labels, split, at, [at], settings.c),
            accuracies(each, labels, split, 0, range(len(ranges)), settings.c),
        ]
        for each, split in zip(products, splits, strict=False)
    ]
    return {
        "train_range": [varied] + [0.0] * len(ranges),
        "test_range": [varied, *ranges],
        "accuracy": np.mean(scores, axis=0) if scores else None,
    }


def report(results: LayerResults) -> list[Section]:
    design, rows = results.design, results.table("detection")
    axis, settings, groups = design.axis, design.spec.detection, group_labels(design.axis)
    varied, widest = design.levels.varied_range, design.levels.ranges[-1]
    conditions = list(dict.fromkeys([(varied, varied), (0, varied), (0, widest)]))
    grid, findings = [], list[str]()
    for target in design.targets:
        found = _summarise(results, rows[rows["class"] == target], target, conditions)
        for name, label in groups.items():
            cells = (mean_and_sd(found[name, *each], 3) for each in conditions)
            grid.append([f"{target}, {label}", *cells])
        scores = [
            f"{number(mean, 2)} from {words}"
            for name, words in _STATED.items()
            if not np.isnan(mean := found[name, 0, varied].mean)
        ]
        verb = "with" if findings else "is detected with an accuracy of"
        findings.append(f"{target} {verb} {listed(scores)}")

    def span(width: float) -> str:
        if not width:
            return axis.text(axis.reference)
        return f"a range of {axis.span(width)}" if axis.is_ordered else "all levels"

    section = Section(
        title="Detection",
        finding=(
            f"Trained at {axis.named(axis.reference)} and tested over {span(varied)}, "
            f"{'; '.join(findings)}."
        ),
        method=(
            f"A linear SVM (C = {settings.c:g}) on raw responses, with {settings.train} target and "
            f"{settings.train} other images to train and {settings.identities - settings.train} of "
            f"each to test, over {settings.repeats} splits. No identity is on both sides, or "
            "helped to choose the units. Every group but all units and raw pixels is sampled down "
            "to the smaller of the first two. Non-selective units tend to be silent, so responsive "
            "but unselective ones are the fairer control. All networks see one draw of levels per "
            "range, so the luck of that draw is in the curves but not in their bands."
        ),
        plots=[
            Plot(
                "detection",
                detection_figure(rows, design.targets, varied, axis),
                f"Upper: accuracy over {span(varied)}, after training there or at {span(0)}; dots "
                f"are networks. Lower: after training at {span(0)}, by test range; bands are "
                "± 1 s.d. The dashed line is chance.",
                figure=5,
            )
        ],
        grid=Grid(["Units", *(f"Train: {span(a)}; test: {span(b)}" for a, b in conditions)], grid),
    )
    return [section]


def _summarise(
    results: LayerResults, rows: pd.DataFrame, target: str, conditions: list[tuple[float, float]]
) -> dict[tuple[str, float, float], Estimate]:
    """Record a target's estimates and tests. The first condition is the varied range's own."""
    groups, varied = group_labels(results.design.axis), conditions[0][0]
    scores = {
        (name, train, test): values_of(
            rows, "accuracy", units=name, train_range=train, test_range=test
        )
        for name in groups
        for train, test in conditions
    }
    (of_pixels,) = scores[PIXELS, 0, varied]
    for name in (name for name in groups if name != PIXELS):
        fixed = scores[name, 0, varied]
        both = rank_sum_test(scores[name, varied, varied], fixed)
        results.test(f"accuracy_{name}_varied_vs_fixed_training", target, both)
        results.test(f"accuracy_{name}_vs_chance", target, sign_test(fixed, CHANCE))
        results.test(f"accuracy_{name}_vs_pixels", target, sign_test(fixed, of_pixels))
    for test in dict.fromkeys(test for _, test in conditions):
        for first, second in _COMPARED:
            difference = rank_sum_test(scores[first, 0, test], scores[second, 0, test])
            results.test(f"accuracy_{first}_vs_{second}_{test:g}", target, difference)
    return {
        key: results.estimate("accuracy_{}_{:g}_{:g}".format(*key), target, values)
        for key, values in scores.items()
    }


_STATED = {
    "invariant": "invariant units",
    "specific_center": "units specific to that level",
    "all": "all units",
    PIXELS: "raw pixels",
}
_COMPARED = [
    ("invariant", "specific_center"),
    ("invariant", "all"),
    ("invariant", "responsive_unselective"),
    ("specific_all", "specific_center"),
    ("specific_center", "non_selective"),
]


def methods(spec: Json, _: Json) -> str:
    chosen = spec["detection"]
    return (
        f"A linear SVM (C = {chosen['c']:g}) on groups of units told each target from other "
        f"images, with {chosen['train']} training and {chosen['identities'] - chosen['train']} "
        f"test images of either kind, over {counted(chosen['repeats'], 'split')}."
    )


ANALYSIS = Analysis(run, report, methods, on_pixels)
