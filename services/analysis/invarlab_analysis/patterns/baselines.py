"""What networks are measured against: the raw pixels, and the recorded regions."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from natsort import natsorted
from numpy.typing import NDArray

from invarlab_analysis.patterns.decoding import DecodingRows
from invarlab_analysis.patterns.design import Design, identity_names, require_labels
from invarlab_analysis.patterns.factor import with_levels, without_unused
from invarlab_analysis.patterns.layers import MANIFEST, Images
from invarlab_analysis.patterns.regions import measure_regions
from invarlab_analysis.patterns.rows import Sources, add_layers
from invarlab_analysis.patterns.subjects import Subject, compare_subject, owner_of
from invarlab_analysis.populations.method import PIXELS, Context, Measured
from invarlab_analysis.recordings.joining import combine, join_to_stimuli
from invarlab_analysis.recordings.recording import SIMULATED, Part, Recording, working_bytes
from invarlab_analysis.stats.pattern_comparisons import Comparisons
from invarlab_analysis.stats.pattern_draws import Drawn
from invarlab_analysis.stats.products import Products
from invarlab_analysis.tables import Tables
from invarlab_core.errors import InputError
from invarlab_core.specs.checks import require_known
from invarlab_core.specs.pattern_study import PatternStudySpec

# These keep a step's arrays within about 2 GB.
_MAX_DRAWN_VALUES = 20_000_000
_MAX_HELD_VALUES = 80_000_000
_WORKING_COPIES = 4


def baselines(
    context: Context[PatternStudySpec],
    pixels: Products | None,
    recordings: Mapping[str, Sequence[Recording]],
) -> Measured:
    spec, manifest, listed = context.spec, context.manifest, recordings.get("recordings", [])
    design, parts = _design_and_parts(spec, manifest, listed)
    tables = Tables()
    carried: dict[str, NDArray[Any]] = {
        "identities": np.array(design.identities),
        "levels": np.array(design.levels),
        "pixel_invariance": np.full(1 + spec.bootstraps, np.nan),
    }
    by_region: dict[str, dict[str | None, list[Part]]] = defaultdict(lambda: defaultdict(list))
    for part in natsorted(parts, key=lambda part: (part.region, part.subject or "")):
        by_region[part.region][part.subject].append(part)
    _require_room(design, len(by_region), len(parts))
    pair = _high_and_low(spec, list(by_region))

    if manifest is not None and pixels is not None:
        comparisons, decoded, note = Images.of(design, manifest).compare(pixels)
        sources = Sources(PIXELS, [note], layers=[PIXELS], layer_indices=[0])
        summary = add_layers(tables, design, sources, Comparisons.stacked([comparisons]))
        DecodingRows(design, [decoded]).add_to(tables, sources)
        if not summary.lost_in_noise[0, 0]:
            drawn = Drawn.of(comparisons, design.identity_counts())
            carried["pixel_invariance"] = drawn.invariance()[0]

    if parts:
        regions: dict[str, list[Subject]] = defaultdict(list)
        sessions = [each for subjects in by_region.values() for each in subjects.values()]
        compare = partial(compare_subject, design=design)
        found = context.cores.map(compare, sessions, working_bytes(parts))
        for (first, *_), subject in zip(sessions, found, strict=True):
            regions[first.region].append(subject)
        made_up = {part.region for each in listed if each.simulated for part in each.parts}
        profiles = measure_regions(tables, design, regions, made_up, context.cores.keep_going)
        carried["regions"] = np.array(list(regions))
        carried["simulated"] = np.array([region in made_up for region in regions])
        carried["high_and_low"] = np.array(pair, np.int64)
        if spec.models:
            carried["profiles"] = np.array(profiles)
    return Measured(tables, carried=carried)


def _design_and_parts(
    spec: PatternStudySpec, manifest: pd.DataFrame | None, recordings: Sequence[Recording]
) -> tuple[Design, list[Part]]:
    if manifest is not None:
        shown = with_levels(spec, manifest)
        require_labels(shown, MANIFEST)
        design = Design.of(spec, identity_names(shown), shown["level"])
        # A fault in the manifest would otherwise show as a fault in the recordings.
        Images.of(design, manifest)
        kept = (without_unused(spec, manifest, each) for each in recordings)
        return design, combine(join_to_stimuli(each, shown) for each in kept)
    parts = combine(recordings)
    for part in parts:
        require_labels(part.labels, owner_of(part))
    identities = {name for part in parts for name in identity_names(part.labels)}
    levels = {level for part in parts for level in part.labels["level"]}
    return Design.of(spec, identities, levels), parts


def _high_and_low(spec: PatternStudySpec, regions: list[str]) -> list[int]:
    """Their places among the regions, or none if a default one was not recorded."""
    places = []
    for field, default in (("high_region", "LOC"), ("low_region", "EVC")):
        name = getattr(spec, field) or default
        folded = [region.casefold() for region in regions]
        spellings = [
            (name, regions),
            (name.casefold(), folded),
            ((name + SIMULATED).casefold(), folded),
        ]
        found = [names.index(each) for each, names in spellings if each in names]
        if not found and (spec.high_region or spec.low_region):
            require_known([name], regions, field.replace("_", " "), field)
        places += found[:1]
    if len(set(places)) < len(places):
        raise InputError(
            f"{regions[places[0]]!r} would be both the high and the low region. Give both "
            "`high_region` and `low_region`."
        )
    return places if len(places) == 2 else []


def _require_room(design: Design, n_regions: int, n_parts: int) -> None:
    n_levels, n_identities = design.shape
    conditions, draws = n_levels * n_identities, design.spec.bootstraps
    drawn = conditions * draws * (1 + n_regions * bool(design.spec.models) / 2)
    if drawn > _MAX_DRAWN_VALUES:
        raise InputError(
            f"{draws:,} draws of {conditions:,} conditions need too much memory. Set `bootstraps` "
            f"to at most {int(draws * _MAX_DRAWN_VALUES / drawn):,}, or use fewer conditions or "
            "regions.",
            "bootstraps",
        )
    if (pairs := conditions * n_identities * (n_parts + _WORKING_COPIES)) > _MAX_HELD_VALUES:
        raise InputError(
            f"This study holds {pairs:,} similarities, and the limit is {_MAX_HELD_VALUES:,}. "
            "Use fewer identities, or fewer regions in one study.",
            "recordings",
        )
