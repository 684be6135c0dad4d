"""Sentences about the analyses of whole response patterns."""

from collections.abc import Iterator

from invarlab_analysis.provenance.citations import CONWELL, KRIEGESKORTE, NILI, SCHUETT
from invarlab_analysis.provenance.materials import layers, values
from invarlab_analysis.report.sections import counted, listed
from invarlab_core.db.schema import Json
from invarlab_core.specs.transforms import FACTORS

_NORMALISED = {"center": "centred", "zscore": "z-scored"}
_DISTANCES = {
    "correlation": "correlation distances (1 – r)",
    "cosine": "cosine distances",
    "euclidean": "squared Euclidean distances per channel",
    "crossnobis": "cross-validated Mahalanobis distances",
}
_NOISE = {
    "shrinkage": "whitened by a shrunken noise covariance where the repeats allowed",
    "diagonal": "scaled by each channel's noise variance where the repeats allowed",
    "none": "without whitening",
}
_COMPARISONS = {
    "pearson": "Pearson's r",
    "spearman": "Spearman's rank correlation",
    "kendall_tau_a": "Kendall's tau-a",
    "whitened_cosine": "the whitened cosine",
}
_POOLS = {
    "mean": "averaged over positions or patch tokens, where it had any",
    "max": "reduced to the maximum over positions or patch tokens, where it had any",
    "cls": "reduced to the class token",
}
_SIMILARITIES = {
    "correlation": "Pearson's r",
    "cosine": "the cosine",
    "dot": "the inner product",
    "euclidean": "the Euclidean distance",
}


def features(summary: Json) -> Iterator[str]:
    spec = summary["resolved_spec"]
    readout, steps = spec["readout"], []
    if readout["units"]:
        steps.append(f"reduced to {counted(len(readout['units']), 'chosen unit')}")
    if readout["pool"]:
        steps.append(_POOLS[readout["pool"]])
    if size := readout["projection"]:
        steps.append(
            f"projected to {size:,} values by a sparse random matrix (seed {readout['seed']})"
        )
    if readout["similarity"]:
        steps.append(f"compared between images by {_SIMILARITIES[readout['similarity']]}")
    yield f"Responses were read from {layers(spec)}."
    if steps:
        yield f"Each layer's output was {', then '.join(steps)}."


def patterns(summary: Json) -> Iterator[str]:
    spec, recordings = summary["resolved_spec"], summary["recordings"]
    yield from _patterns_read(summary)
    if (least := spec["min_reliability"]) is not None:
        yield (
            f"Recorded channels were kept if their split-half reliability exceeded {least:g}; they "
            "were chosen on one half of the data and measured on the other."
        )
    factor = next(iter(spec.get("transform") or [None]))
    column, reference = spec["factor"] or {}, spec["reference"]
    if reference is None:
        is_multiple = column.get("spacing") == "logarithmic"
        reference = FACTORS[factor].neutral if factor else int(is_multiple)
    if column and spec["stimuli"]:
        kept = [f"{name} {values([value])}" for name, value in column["where"].items()]
        only = f", of the images with {listed(kept)}" * bool(kept)
        yield f"The levels were the values of {column['column']}{only}."
    across = "its reference pattern" if spec["across"] == "from_reference" else "it at each level"
    yield f"The reference level{f' of {factor}' if factor else ''} was {values([reference])}."
    yield (
        f"Following earlier work ({CONWELL}), we correlated each identity's pattern at the "
        f"reference with its own at each level (within), and {across} with those of the other "
        "identities at that level (across). Invariance was (within – across) / (self – across), "
        "where self is the reliability of a pattern, or 1 without repeats; its 95% intervals are "
        "jackknife t intervals over identities."
    )
    if summary["networks"]:
        yield (
            "Its onset was the first layer from which it stayed above that of the raw pixels, with "
            f"percentile intervals from {spec['bootstraps']:,} draws of identities "
            f"(seed {spec['seed']})."
        )
    yield (
        "Classes, or identities where no classes could be split, were decoded by the nearest mean, "
        "trained at one level and tested at another."
    )
    if any(each["n_subjects"] > 1 for each in recordings):
        yield (
            "Similarities were computed in each subject and then averaged; regions with several "
            "subjects also have bootstrap intervals over subjects and identities."
        )
    if summary["networks"] and recordings:
        included = "with" if spec["likeness_includes_reference"] else "without"
        yield (
            "A layer's likeness to a region was the correlation, for each identity, of their "
            f"within and across values, {included} the reference level. With five layers or more "
            "it was smoothed by a penalised cubic spline."
        )


def rsa(summary: Json) -> Iterator[str]:
    spec = summary["resolved_spec"]
    recordings = [each for each in summary["recordings"] if each["role"] == "recordings"]
    yield from _patterns_read(summary)
    sides = []
    if summary["networks"]:
        distance = (spec["model_distance"] or spec["distance"]).replace("crossnobis", "euclidean")
        sides.append(f"{_DISTANCES[distance]} for layers and the raw pixels")
    if has_responses := any(each["kind"] == "responses" for each in recordings):
        whitened = f", {_NOISE[spec['noise']]}," * (spec["distance"] == "crossnobis")
        sides.append(f"{_DISTANCES[spec['distance']]}{whitened} for recorded responses")
    if any(each["kind"] == "rdms" for each in recordings):
        sides.append("the recorded distances as they were given")
    held = ", and ".join(sides)
    yield f"Representational dissimilarity matrices (RDMs; {KRIEGESKORTE}) held {held}."
    if not recordings:
        return
    comparisons = listed([_COMPARISONS[each] for each in spec["comparisons"]])
    n_subjects: dict[str, set[str]] = {}
    for part in (part for each in recordings for part in each["parts"]):
        n_subjects.setdefault(part["region"], set()).add(part["subject"])
    has_subjects = any(len(each) > 1 for each in n_subjects.values())
    if is_scored := bool(summary["networks"] or spec["model_rdms"]):
        cka = spec["cka"] and has_responses and summary["networks"]
        given = [each for each in summary["recordings"] if each["role"] == "model_rdms"]
        also = f", including those in {values(each['name'] or 'the simulation' for each in given)},"
        yield (
            f"Model RDMs{also if given else ''} were compared with each subject's by {comparisons}"
            f"{', and responses by linear centred kernel alignment' if cka else ''}; scores were "
            "averaged over subjects."
        )
    if between := spec["between_regions"] and len(n_subjects) > 1:
        yield f"Regions were compared with one another by {comparisons}."
    if has_subjects:
        yield f"Noise ceilings set each subject against the others and against all ({NILI})."
    if is_scored or between or has_subjects:
        yield from _rsa_inference(spec, has_subjects, is_scored)


def _rsa_inference(spec: Json, has_subjects: bool, is_scored: bool) -> Iterator[str]:
    over = set(spec["bootstrap"]["over"]) - (set() if has_subjects else {"subjects"})
    draws = f"{spec['bootstrap']['draws']:,} draws, seed {spec['seed']}"
    if not over:
        return
    if over == {"subjects"}:
        source = "the spread over subjects, and so speak of these stimuli only"
    elif over == {"stimuli"}:
        source = f"a bootstrap over stimuli ({draws})"
    else:
        source = (
            f"the corrected two-factor bootstrap over subjects and stimuli ({SCHUETT}; {draws})"
        )
    yield f"Standard errors for 95% intervals and one-sided t tests came from {source}."
    if is_scored:
        method = "Benjamini and Hochberg's" if spec["correction"] == "fdr" else "Holm's"
        yield f"The p values were corrected over each model's layers by {method} method."


def _patterns_read(summary: Json) -> Iterator[str]:
    spec = summary["resolved_spec"]
    if summary["networks"]:
        yield f"Response patterns were read from {layers(spec)}."
    has_responses = any(each["kind"] == "responses" for each in summary["recordings"])
    if spec["normalise"] != "none" and (summary["networks"] or has_responses):
        yield f"Each unit or channel was {_NORMALISED[spec['normalise']]} over all patterns."
