"""Sentences about a study's stimuli, networks, recordings and software."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from invarlab_analysis.provenance.citations import KRIZHEVSKY, WU, ZAMIR
from invarlab_analysis.report.sections import counted, listed
from invarlab_core.db.schema import Json
from invarlab_core.specs.models import CAFFE_ALEXNET
from invarlab_core.specs.transforms import FACTORS

# Longer lists are shortened; provenance.json has them whole.
_MOST = 13
_FIT = {"stretch": "stretched", "pad": "padded", "crop": "cropped"}
_TRAINING = {
    "imagenet": "trained on ImageNet",
    "taskonomy": f"trained on Taskonomy ({ZAMIR})",
    "pretrained": "with published weights",
    "own": "with weights from our own files",
}
_SCHEMES = {"lecun": "LeCun", "he": "He", "xavier": "Xavier"}


def values(items: Iterable[Any]) -> str:
    words = list(dict.fromkeys(f"{v:.12g}" if isinstance(v, float) else str(v) for v in items))
    if len(words) > _MOST:
        return f"{', '.join(words[:3])}, … {words[-1]}; {len(words):,} in all"
    return listed(words)


def objects(collection: Json) -> str:
    return {
        "modelnet10": f"meshes of ModelNet10 ({WU})",
        "furniture": "meshes of invarlab's procedural furniture",
        "upload": f"our own {collection['content']}",
    }[collection["source"]]


def levels_of(noun: str, unit: str, levels: Iterable[Any]) -> str:
    unit = unit.replace("°", "degrees")
    return f"{noun}{f' in {unit}' if unit else ''} ({values(levels)})"


def stimuli(summary: Json) -> Iterator[str]:
    if not (shown := summary["stimuli"]):
        return
    design, images = shown["design"], counted(shown["n_images"], "image")
    if design.get("kind") == "as_they_are":
        yield f"The stimuli were {images}, {_FIT[design['fit']]} to a square and resized."
    elif design.get("kind") == "transformed":
        ((factor, levels),) = design["transform"].items()
        noise = f"noise, drawn anew for each of {design['repeats']} repeats"
        matched = ", with matched luminance histograms" * design["match_histograms"]
        varied = levels_of(FACTORS[factor].title.lower(), FACTORS[factor].unit, levels)
        yield (
            f"From {objects(summary['collection'])} we made {images} of {design['size']} × "
            f"{design['size']} pixels that varied in {varied}, on a background "
            f"of {noise if design['background'] == 'noise' else 'grey'}{matched}."
        )
    else:
        yield (
            f"The stimuli were {images} made from {objects(summary['collection'])}, with "
            f"{design['n_identities']:,} identities in each of {len(design['classes'])} classes."
        )


def networks(summaries: Sequence[Json]) -> Iterator[str]:
    """Models that were treated alike share a sentence."""
    described: dict[tuple[str, str, str], list[Json]] = {}
    for summary in summaries:
        for network in summary["networks"]:
            key = (_name(network), _weights(network, summary), _input(network))
            described.setdefault(key, []).append(network)
    groups: dict[str, list[str]] = {}
    for (name, weights, prepared), alike in described.items():
        seeds = sorted({each["seed"] for each in alike} - {None})
        n_weights = len({each["weights_hash"] for each in alike})
        if seeds:
            weights += f" (seed{'s' * (len(seeds) > 1)} {values(seeds)})"
        elif n_weights > 1:
            weights += f" ({n_weights} checkpoints)"
        groups.setdefault(f"{weights}, {prepared}", []).append(name)
    for how, names in groups.items():
        yield f"We ran {listed(names)}, {how}."


def _name(network: Json) -> str:
    model, architecture = network["model"], network["architecture"]
    notes = [architecture] * (architecture != model) + ["an ONNX file"] * (
        network["weights"] == "onnx"
    )
    if architecture == CAFFE_ALEXNET or architecture == "alexnet":
        notes.append(KRIZHEVSKY)
    return f"{model} ({'; '.join(notes)})" if notes else str(model)


def _weights(network: Json, summary: Json) -> str:
    if network["architecture"] == "pixels":
        return "which passes the image on unchanged"
    if network["weights"] != "random":
        is_named = network["weights"] not in (*_TRAINING, "checkpoint", "onnx")
        return _TRAINING[network["training"]] + (f" ({network['weights']})" if is_named else "")
    drawn = next(
        model["initialisation"]
        for model in summary["resolved_spec"]["models"]
        if (model["label"] or model["name"], model["weights"]) == (network["model"], "random")
        and network["seed"] in model["seeds"]
    )
    scheme = _SCHEMES.get(drawn["scheme"])
    how = f"{scheme} {drawn['distribution']}" if scheme else "the architecture's own"
    gain = f" at a gain of {drawn['gain']:g}" * (drawn["gain"] != 1)
    return f"untrained, with {how} initialisation{gain}"


def _input(network: Json) -> str:
    return f"on inputs of {network['input_size']} × {network['input_size']} pixels"


def layers(spec: Json) -> str:
    """As the spec selects them; the tables have their names."""
    words = {"all": "every layer", "last": "the last layer", "blocks": "the output of each block"}
    chosen = {
        model["label"] or model["name"]: listed(
            [words.get(each, each) for each in model["layers"] or spec["layers"]]
        )
        for model in spec["models"]
    }
    if len(set(chosen.values())) == 1:
        return next(iter(chosen.values()))
    return "; ".join(f"{selected} of {model}" for model, selected in chosen.items())


def recordings(summary: Json) -> Iterator[str]:
    for each in summary.get("recordings", []):
        if each["role"] != "recordings":
            continue
        nouns = ("subjects", "conditions", "runs", "repeats")
        counts = [counted(n, noun[:-1]) for noun in nouns if (n := each[f"n_{noun}"])]
        kind = "Simulated responses, which are not brain data," if each["simulated"] else None
        kind = kind or f"The {each['kind'].replace('rdm', 'RDM')} in {each['name'] or 'a file'}"
        masked = " Channels with missing values were left out." * bool(each["n_masked"])
        yield f"{kind} covered {values(each['regions'])} ({', '.join(counts)}).{masked}"


def software(summary: Json) -> Iterator[str]:
    if failures := summary.get("failures"):
        names = values(each["network"] for each in failures)
        yield f"These could not be run, and are in no result: {names}."
    runtimes = [
        f"{each['library_version']} in {each['precision']} on {each['device_name']}"
        for each in summary["networks"]
    ]
    networks = f"; networks ran with {values(runtimes)}" if runtimes else ""
    yield f"All analyses used invarlab {summary['invarlab_version']}{networks}."
