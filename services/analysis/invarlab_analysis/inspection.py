"""One unit of a finished study: its responses by class and level, and its best images."""

from contextlib import closing

import numpy as np

from invarlab_analysis.stats.arrays import Indices
from invarlab_analysis.step_run import Outcome, StepRun
from invarlab_analysis.studies.network import Network, Readout
from invarlab_analysis.studies.tasks import NetworkTask
from invarlab_core.errors import InputError
from invarlab_core.specs.checks import require_known

N_BEST = 14
SETS = ("tuning", "held_out", "classification", "decoding", "selectivity")


def inspect_unit(run: StepRun) -> Outcome:
    task, layer, unit = NetworkTask(**run.params["task"]), run.params["layer"], run.params["unit"]
    if task.key != run.params["step"]:
        raise InputError("invarlab was upgraded after this study ran. Run it again.", "study")
    sets = [name for name in SETS if name in task.shown]
    name = run.params["set"] or sets[0]
    require_known([name], sets, "set", "set")
    require_known([layer], list(task.layers.known), "layer", "layer")
    if unit >= (n_units := task.layers.known[layer].n_units):
        raise InputError(f"The units of {layer} run from 0 to {n_units - 1}.", "unit")

    target, group = _group_of(run, layer, unit)
    place, shown = int(np.flatnonzero(group == unit)[0]), task.shown[name]
    needed = {each: task.shown[each] for each in ("selectivity", name)}
    with closing(Network(run, task.model_copy(update={"shown": needed}))) as network:
        (matrix,) = network.responses(name, {unit: Readout(layer, group)}).values()
        responses = matrix.columns(slice(place, place + 1))[:, 0].astype(float)
        manifest = network.manifest(name)

    axis, classes, within = shown.axis, shown.views.classes, task.design.levels.within
    is_listed = isinstance(shown.views.levels, list)
    levels = shown.views.levels if isinstance(shown.views.levels, list) else [axis.reference]
    rows = manifest.rows(classes)
    values, n_identities = responses[rows], rows.shape[2]
    means, errors = values.mean(axis=2), values.std(axis=2, ddof=1) / np.sqrt(n_identities)
    best = np.unravel_index(np.argsort(-values, axis=None, kind="stable")[:N_BEST], rows.shape)
    summary = {
        "selective_for": target,
        "set": name,
        "sets": sets,
        "set_key": shown.stimuli.key,
        "factor": axis.label,
        "is_ordered": axis.is_ordered,
        "jitter": axis.span(within) if within and not is_listed else None,
        "levels": levels,
        "positions": [axis.position(level) for level in levels],
        "n_identities": n_identities,
        "curves": [
            {"class": each, "mean": mean.tolist(), "sem": error.tolist()}
            for each, mean, error in zip(classes, means, errors, strict=True)
        ],
        "best_images": [
            {
                "row": int(rows[at]),
                "id": manifest.ids[rows[at]],
                "class": classes[at[0]],
                "level": levels[at[1]] if is_listed else None,
                "response": float(values[at]),
            }
            for at in zip(*best, strict=True)
        ],
    }
    return Outcome({"summary": summary})


def _group_of(run: StepRun, layer: str, unit: int) -> tuple[str | None, Indices]:
    """The target that the unit prefers, and all such units: the study cached them together."""
    groups: dict[str, list[int]] = {}
    for table in run.tables_of([run.params["step"]], "selective_units"):
        for row in table.rows:
            cells = dict(zip(table.columns, row, strict=True))
            if cells["layer"] == layer:
                groups.setdefault(cells["class"], []).append(cells["unit"])
    target = next((name for name, units in groups.items() if unit in units), None)
    return target, np.array(groups[target] if target else [unit])
