"""One network: its layers' invariance, its onset, and its likeness to each region."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from invarlab_analysis.patterns.decoding import Decoded, DecodingRows
from invarlab_analysis.patterns.design import Design
from invarlab_analysis.patterns.layers import MIN_CORRELATED, Images
from invarlab_analysis.patterns.rows import Sources, add_layers
from invarlab_analysis.populations.method import Carried, Context, Measured, NetworkName
from invarlab_analysis.stats.arrays import Floats, Mask
from invarlab_analysis.stats.blocks import joined
from invarlab_analysis.stats.pattern_comparisons import Comparisons
from invarlab_analysis.stats.pattern_draws import MIN_RESAMPLED, Drawn, likeness
from invarlab_analysis.stats.pattern_intervals import ROUNDING, t_interval
from invarlab_analysis.stats.pattern_trajectories import Transition, band, smoothed
from invarlab_analysis.stats.products import Products
from invarlab_analysis.tables import Tables
from invarlab_core.errors import InputError
from invarlab_core.results import Table
from invarlab_core.specs.pattern_study import PatternStudySpec

# Layers are drawn in groups of about this size, which stay in the processor's cache.
_GROUP_BYTES = 20_000_000
_UNSMOOTHED = "smoothing needs five layers with a likeness"


@dataclass(frozen=True, eq=False)
class _Layers:
    """What is kept of each layer until the last has come."""

    names: NDArray[np.object_]
    notes: NDArray[np.object_]
    invariance: Floats
    """(layers, samples)."""
    by_identity: Floats
    """The likeness, as (layers, regions, identities)."""
    by_draw: Floats
    """Its mean, as (layers, regions, samples)."""


def network(
    context: Context[PatternStudySpec],
    name: NetworkName,
    layers: Iterable[tuple[str, Products]],
    baselines: Carried,
) -> Measured:
    assert context.manifest is not None
    design, tables = Design.carried_in(context.spec, baselines), Tables()
    images, counts = Images.of(design, context.manifest), design.identity_counts()
    who = Sources(name.model, [], name.seed, name.weights)
    layer_bytes = Products.working_bytes(len(context.manifest)) + 64 * counts.size * design.shape[0]
    size = max(1, _GROUP_BYTES // layer_bytes)
    numbered = ((index, *layer) for index, layer in enumerate(layers, 1))
    groups = iter(lambda: list(islice(numbered, size)), [])
    measure = partial(_measure, images=images, counts=counts, who=who, baselines=baselines)
    decoding, found = DecodingRows(design, limited=True), []
    for group, own_tables, decoded in context.cores.map(measure, groups, size * layer_bytes):
        for title, table in own_tables.items():
            tables.setdefault(title, Table(table.columns, [])).rows.extend(table.rows)
        decoding.extend(decoded)
        found.append(group)
    if not found:
        raise InputError(f"No layer of {name.model} was chosen.", "layers")
    whole = joined(found)
    indices = range(1, len(whole.names) + 1)
    who = replace(
        who, notes=whole.notes.tolist(), layers=whole.names.tolist(), layer_indices=indices
    )
    decoding.add_to(tables, who)
    _add_onset(tables, design, name, who, whole.invariance, baselines["pixel_invariance"])
    if "profiles" in baselines:
        fitted = _add_likeness(tables, design, who, whole.by_identity, whole.by_draw, baselines)
        if len(baselines["high_and_low"]):
            _add_crossover(tables, design, name, who, whole.by_draw, fitted, baselines)
    return Measured(tables)


def _measure(
    layers: list[tuple[int, str, Products]],
    images: Images,
    counts: Floats,
    who: Sources,
    baselines: Carried,
) -> tuple[_Layers, Tables, Sequence[Decoded]]:
    design, tables = images.design, Tables()
    indices, names, products = zip(*layers, strict=True)
    compared, decoded, notes = zip(*map(images.compare, products), strict=True)
    comparisons = Comparisons.stacked(compared)
    who = replace(who, notes=notes, layers=names, layer_indices=indices)
    lost_in_noise = add_layers(tables, design, who, comparisons).lost_in_noise[:, :1]
    drawn, alike = Drawn.of(comparisons, counts), np.empty((len(names), 0, *counts.shape))
    if "profiles" in baselines:
        alike = likeness(drawn.profiles(design.first_likeness_level), baselines["profiles"])
        if 2 * (len(design.levels) - design.first_likeness_level) < MIN_CORRELATED:
            alike[:] = np.nan
    found = _Layers(
        np.array(names, object),
        np.array(notes, object),
        np.where(lost_in_noise, np.nan, drawn.invariance()[:, 0]),
        alike[..., 0].copy(),
        drawn.mean(alike),
    )
    return found, tables, decoded


def _add_onset(
    tables: Tables,
    design: Design,
    name: NetworkName,
    who: Sources,
    invariance: Floats,
    pixels: Floats,
) -> None:
    """A resolved layer whose invariance is lost in noise does not count as above the pixels."""
    resolved = np.array([note is None for note in who.notes])
    note = None if resolved.any() else "no layer is resolved"
    if np.isnan(pixels[0]):
        note = note or "the pixels have no invariance to compare with"
    above = (invariance > pixels + ROUNDING)[:, np.isfinite(pixels)]
    final = np.flatnonzero(resolved)[-1] if resolved.any() else None
    tables.add(
        "onset",
        {
            **_transition(design, name, who, above, resolved & (note is None)),
            "final_layer": None if final is None or not who.layers else who.layers[final],
            "final_invariance": None if final is None else invariance[final, 0],
            "pixel_invariance": pixels[0],
            "note": note or _without_interval(design),
        },
    )


def _add_likeness(
    tables: Tables,
    design: Design,
    who: Sources,
    by_identity: Floats,
    draws: Floats,
    baselines: Carried,
) -> Floats:
    """Gives the smoothed (layers, regions, samples)."""
    fitted = np.empty_like(draws)
    for place, region in enumerate(baselines["regions"].tolist()):
        fitted[:, place] = fit = smoothed(draws[:, place], design.spec.basis_functions)
        low, high = band(fit[:, : 1 if _without_interval(design) else None])
        values = by_identity[:, place]
        reasons = {
            "likeness needs three values per identity that are defined and vary": np.isnan(
                values
            ).all(axis=1),
            _UNSMOOTHED: np.isnan(fit[:, 0]),
            "some identities have no likeness": np.isnan(values).any(axis=1),
            "bands need three identities": bool(_without_interval(design)),
        }
        of_region = replace(who, simulated=bool(baselines["simulated"][place]))
        tables.add(
            "likeness",
            {
                **who.columns(1),
                "region": region,
                **t_interval(values).clipped(-1, 1).columns("likeness"),
                "smoothed": fit[:, 0],
                "smoothed_low": low,
                "smoothed_high": high,
                **of_region.remarks((len(values),), reasons),
            },
        )
    return fitted


def _add_crossover(
    tables: Tables,
    design: Design,
    name: NetworkName,
    who: Sources,
    draws: Floats,
    fitted: Floats,
    baselines: Carried,
) -> None:
    high, low = pair = baselines["high_and_low"]
    raw, lead = draws[:, high] - draws[:, low], fitted[:, high] - fitted[:, low]
    note = _without_interval(design)
    if np.isnan(lead[:, 0]).all():
        lead, note = raw, f"from the raw likeness, because {_UNSMOOTHED}"
    used = np.isfinite(lead[:, 0])
    above = lead[:, np.isfinite(lead[used]).all(axis=0)] > ROUNDING
    unsmoothed = _transition(design, name, who, raw[:, :1] > ROUNDING, used)
    tables.add(
        "crossover",
        {
            **_transition(design, name, who, above, used),
            "raw_outcome": unsmoothed["outcome"],
            "raw_layer_index": unsmoothed["layer_index"],
            "high_region": str(baselines["regions"][high]),
            "low_region": str(baselines["regions"][low]),
            "simulated": bool(baselines["simulated"][pair].any()),
            "note": note if used.any() else "no layer has a likeness to both regions",
        },
    )


def _transition(
    design: Design, name: NetworkName, who: Sources, above: Mask, used: Mask
) -> dict[str, Any]:
    """Among the used layers, of which there may be none. Depth counts all the study's layers."""
    samples = above[used, : 1 if _without_interval(design) else None]
    found = (
        Transition.of(samples, np.flatnonzero(used) + 1) if used.any() else Transition(None, False)
    )
    places = {"": found.layer, "_low": found.low, "_high": found.high}
    return {
        "source": name.model,
        "seed": name.seed,
        "weights": name.weights,
        "training": name.training,
        "family": name.family,
        "n_layers": len(used),
        "n_used": int(used.sum()),
        "outcome": found.outcome if used.any() else None,
        "layer": who.layers[found.layer - 1] if who.layers and found.layer else None,
        **{f"layer_index{end}": index for end, index in places.items()},
        **{f"depth{end}": index and index / len(used) for end, index in places.items()},
        "share_never": found.share_never,
        "share_always": found.share_always,
    }


def _without_interval(design: Design) -> str | None:
    return "an interval needs three identities" if design.shape[1] < MIN_RESAMPLED else None
