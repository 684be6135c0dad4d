"""One network's step, which also serves the raw pixels and the model RDMs."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from invarlab_analysis.figures.pattern_marks import evenly_spaced
from invarlab_analysis.populations.method import Carried, Context, Measured, NetworkName
from invarlab_analysis.rsa.conditions import Conditions
from invarlab_analysis.rsa.files import preview, stored_rdm, written
from invarlab_analysis.rsa.measuring import Geometry, of_layer
from invarlab_analysis.rsa.scoring import score_model
from invarlab_analysis.rsa.targets import Targets
from invarlab_analysis.stats.products import Products
from invarlab_core.specs.rsa_study import RsaStudySpec

_PREVIEWS = 8
NO_MODEL: dict[str, Any] = dict.fromkeys(["model", "weights", "seed"])


def network(
    context: Context[RsaStudySpec],
    name: NetworkName,
    layers: Iterable[tuple[str, Products]],
    carried: Carried,
) -> Measured:
    assert context.manifest is not None
    conditions, measured, names = Conditions.of(context.manifest), Measured(), list[str]()
    working_bytes = Products.working_bytes(len(context.manifest))

    def geometries() -> Iterator[Geometry]:
        for geometry in context.cores.map(
            lambda layer: of_layer(*layer, conditions, context.spec),
            layers,
            working_bytes,
        ):
            names.append(str(geometry.name))
            yield geometry

    who, file = name.columns, f"rdms/network-{name.stem}.h5"
    stream = stored(context, measured, file, geometries(), conditions, who)
    score_model(context, Targets.unpacked(carried), who, stream, measured.tables)

    shown = evenly_spaced(len(names), _PREVIEWS)
    path: Any = measured.artifacts[file]
    measured.carried["previews"] = np.array([preview(stored_rdm(path, at)) for at in shown])
    measured.carried["preview_titles"] = np.array([f"{at + 1}: {names[at]}" for at in shown])
    return measured


def stored(
    context: Context[RsaStudySpec],
    measured: Measured,
    file: str,
    geometries: Iterable[Geometry],
    conditions: Conditions,
    who: Mapping[str, Any],
    first_index: int = 1,
) -> Iterator[Geometry]:
    """Passes them on, having put each in the file and in the table of RDMs."""
    path = measured.artifacts[file] = context.scratch_file()
    noun = "subject" if "region" in who else "layer"
    stream = written(path, geometries, conditions, noun, who)
    for index, each in enumerate(stream, first_index):
        measured.tables.add(
            "rsa_rdms",
            {**NO_MODEL, **dict.fromkeys(["layer", "layer_index", "region", "subject"]), **who}
            | {noun: each.name, "layer_index": index if noun == "layer" else None}
            | {
                "distance": each.distance,
                "n_stimuli": len(conditions),
                "n_pairs": int(np.isfinite(each.rdm.values).sum()),
                "usable": not each.rdm.fault,
                "file": file,
                "note": each.note,
            },
        )
        yield each
