"""The rows and groups that a network's units and recorded neurons have in common."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from invarlab_analysis.stats.arrays import mean_of_defined, ratio
from invarlab_analysis.stats.equivalence import Equivalence
from invarlab_analysis.stats.replication import Replication
from invarlab_analysis.stats.unit_types import UNIT_TYPES, UnitTypes
from invarlab_core.specs.unit_axis import Level

Columns = dict[str, Any]


def held_out_columns(again: Replication | None) -> Columns:
    """Of `selectivity_checks`: means over a class's units."""
    names = ("held_out_share", "keeps_class_share", "held_out_index")
    if not again:
        return dict.fromkeys(names)
    per_unit = np.array([again.passes, again.keeps_class, again.index], float)
    return dict(zip(names, mean_of_defined(per_unit), strict=True))


def type_rows(
    units: Mapping[str, Any], types: UnitTypes, alike: Equivalence | None, levels: Sequence[Level]
) -> Iterator[tuple[str, Columns]]:
    """Each table's name and columns, for one target. The columns `units` say which is which."""
    is_invariant = types.type == "invariant"
    counts = {f"n_{name}": (types.type == name).sum() for name in UNIT_TYPES} | {
        "n_equivalent": alike and alike.equivalent.sum(),
        "n_invariant_equivalent": alike and alike.equivalent[is_invariant].sum(),
    }
    yield "unit_type_counts", counts
    per_unit = {
        **units,
        "type": types.type,
        "p": types.p,
        "preferred_level": np.array([*levels, None], object)[types.preferred],
        "invariance_index": types.invariance_index,
        "relative_invariance_index": types.relative_invariance_index,
        "equivalent": alike and alike.equivalent,
        "equivalence_p": alike and alike.p,
        "relative_change": alike and alike.change,
    }
    yield "unit_types", per_unit
    relative = ratio(types.means, types.means.max(axis=1, keepdims=True))
    specific = (("specific", level, types.preferred == at) for at, level in enumerate(levels))
    for name, preferred, members in (("invariant", None, is_invariant), *specific):
        curve = {
            "type": name,
            "preferred_level": preferred,
            "n_units": members.sum(),
            "level": levels,
            "relative_response": mean_of_defined(relative[members].T),
        }
        yield "type_tuning", curve
