"""Sentences about a unit study."""

from collections.abc import Callable, Iterator

from invarlab_analysis.provenance.citations import CHEON
from invarlab_analysis.provenance.materials import levels_of, objects, values
from invarlab_analysis.report.sections import counted, listed
from invarlab_core.db.schema import Json


def stimuli(summary: Json) -> Iterator[str]:
    if not (axis := summary["factor"]):
        return
    spec, source = summary["resolved_spec"], objects(summary["collection"])
    recipe, classes = spec["stimuli"], f"{len(spec['classes'])} classes ({values(spec['classes'])})"
    if spec["factor"]:
        yield (
            f"The stimuli were {source} in {classes}, shown as they are; they varied in "
            f"{axis['factor']} ({values(axis['levels'])})."
        )
        return
    spectrum = "a photograph's" if recipe["background"]["photograph"] else "a fixed"
    yield (
        f"From {source} in {classes} we made {'colour' if recipe['colour'] else 'grey'} images of "
        f"{recipe['size']} × {recipe['size']} pixels that varied in {axis['noun']}, on noise with "
        f"{spectrum} amplitude spectrum"
        f"{' and with matched luminance histograms' * recipe['match_histograms']} "
        f"(stimulus seed{'s' * (len(recipe['seed']) > 1)} {values(recipe['seed'])})."
    )


def analyses(summary: Json) -> Iterator[str]:
    spec = summary["resolved_spec"]
    if summary["networks"]:
        layers = [
            f"layer{'s' * (len(names) > 1)} {values(names)} of {model}"
            for model, names in summary["layers"].items()
        ]
        yield f"Following earlier work ({CHEON}), we analysed the units in {listed(layers)}."
        yield from (_SENTENCES[name](spec, summary["factor"]) for name in spec["analyses"])
        if any(len(model["seeds"]) > 1 for model in spec["models"]):
            yield "In two-sided tests across networks, each network was one observation."
    if summary["recordings"]:
        yield from _neurons(spec)


def _neurons(spec: Json) -> Iterator[str]:
    wanted, done = set(spec["analyses"]), []
    if wanted & {"selectivity", "unit_types", "detection"}:
        done.append(
            f"tested for class selectivity (rank-sum, p < {spec['selectivity']['alpha']:g})"
        )
    if wanted & {"unit_types", "detection"}:
        alpha = spec["unit_types"]["alpha"]
        done.append(f"classed as invariant or specific on other trials (ANOVA, p < {alpha:g})")
    if "detection" in wanted:
        done.append("used to detect each target with a linear SVM")
    if "decoding" in wanted:
        done.append("decoded across levels by the nearest mean of their z-scores")
    yield f"In each region and subject, recorded channels were {listed(done)} (after {CHEON})."


def _selectivity(spec: Json, axis: Json) -> str:
    chosen = spec["selectivity"]
    twins = "" if spec["factor"] else " and from its own scrambled images"
    words = (
        "A unit was selective for the class with its largest mean response if that class differed "
        f"from each other class{twins} (two-sided rank-sum tests on {chosen['identities']} "
        f"identities per class, p < {chosen['alpha']:g})."
    )
    if axis["spacing"] != "nominal":
        unit = {"logarithmic": "octaves", "ordinal": "steps"}.get(axis["spacing"], axis["unit"])
        reach = f"{chosen['within']:g} {unit}".replace("°", "degrees")
        words += (
            f" These images lay within {reach} of {axis['noun']} {values([axis['reference']])}."
        )
    if n := chosen["held_out_identities"]:
        words += (
            f" A unit was tested again on {n} new identities (p < {chosen['held_out_alpha']:g})."
        )
    if n := chosen["permutations"]:
        words += f" The count by chance came from {counted(n, 'permutation')} of the identities."
    return words


def _unit_types(spec: Json, axis: Json) -> str:
    chosen = spec["unit_types"]
    levels = levels_of(axis["noun"], axis["unit"], chosen["levels"])
    return (
        f"Units selective for {values(spec['targets'])} were invariant if a one-way ANOVA over "
        f"{levels}, on {chosen['identities']} identities that "
        f"had not chosen them, gave p ≥ {chosen['alpha']:g}, and otherwise specific if they had a "
        "single peak; silent units were set aside."
    )


def _effective_range(spec: Json, axis: Json) -> str:
    chosen = spec["effective_range"]
    levels = levels_of(axis["noun"], axis["unit"], axis["levels"])
    n = chosen["held_out_identities"]
    return (
        f"At each {levels}, a right-tailed rank-sum test (p < "
        f"{chosen['alpha']:g}) compared the selective units' z-scored responses to their target "
        f"and to their best other class{f', also on {n} new identities' if n else ''}. The same "
        "test of pixel correlations was the control."
    ) + (
        " The effective range was the unbroken significant run around the reference level."
        if axis["spacing"] != "nominal"
        else ""
    )


def _detection(spec: Json, _: Json) -> str:
    chosen = spec["detection"]
    return (
        f"A linear SVM (C = {chosen['c']:g}) on groups of units told each target from other "
        f"images, with {chosen['train']} training and {chosen['identities'] - chosen['train']} "
        f"test images of either kind, over {counted(chosen['repeats'], 'split')}."
    )


_SENTENCES: dict[str, Callable[[Json, Json], str]] = {
    "selectivity": _selectivity,
    "clustering": lambda spec, _: (
        f"Responses and pixels were embedded by t-SNE (perplexity "
        f"{spec['clustering']['perplexity']:g}), and each class was scored by its silhouette."
    ),
    "unit_types": _unit_types,
    "effective_range": _effective_range,
    "preferred_features": lambda spec, _: (
        "Preferred feature images came from reverse correlation with Gaussian probes, over "
        f"{counted(spec['preferred_features']['iterations'], 'iteration')}."
    ),
    "connectivity": lambda spec, _: (
        "Where a layer was directly a convolution of another, the units' inputs were traced back "
        f"through up to {counted(spec['connectivity']['depth'], 'convolution')}, and weights were "
        "averaged by the kind of source."
    ),
    "hierarchy": lambda *_: "Selective and invariant units were also counted across the layers.",
    "detection": _detection,
    "decoding": lambda spec, _: (
        "Class was decoded by the nearest class mean, trained at one level and tested at each, on "
        f"{spec['decoding']['identities']} identities per class in up to five folds."
    ),
}
