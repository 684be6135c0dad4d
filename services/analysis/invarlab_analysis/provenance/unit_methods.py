"""Sentences about a unit study."""

from collections.abc import Iterator

from invarlab_analysis.provenance.citations import CHEON
from invarlab_analysis.provenance.materials import objects, values
from invarlab_analysis.report.sections import listed
from invarlab_analysis.studies.analyses import analysis_named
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
        for name in spec["analyses"]:
            yield analysis_named(name).methods(spec, summary["factor"])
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
