"""What a study would do, found by laying out its steps and running none of them."""

from dataclasses import dataclass

from invarlab_analysis.populations import tasks as populations
from invarlab_analysis.step_run import Outcome, StepRun
from invarlab_analysis.studies import tasks as units
from invarlab_analysis.studies.stimuli import AnySet
from invarlab_analysis.sweeps.planning import planned_by
from invarlab_core.jobs.graph import StepPlan
from invarlab_core.settings import Limits
from invarlab_core.specs.features_study import FeaturesStudySpec
from invarlab_core.specs.population_design import compares_images, readout_bytes

_BOOKKEEPING = ("conclude", "conclude_sweep")
# Round allowances for a process's libraries and buffers. The feature service's also covers weights
# like ResNet-50's; a plan does not learn their size, so larger ones come on top.
_WORKER_BYTES, _SERVICE_BYTES = 400_000_000, 1_300_000_000
# Beyond this the feature service keeps a layer's responses on disk.
_HELD_BYTES = 1_200_000_000
# The most image-by-image matrices that a statistic holds at once.
_MATRICES, _EMBEDDING_MATRICES = 12, 4


@dataclass(frozen=True)
class Needs:
    memory: int = _WORKER_BYTES
    scratch: int = 0
    results: int = 0


def estimate(run: StepRun) -> Outcome:
    planned = planned_by(run, run.params["kind"], run.params["params"])
    steps = [step for step in planned if step.kind not in _BOOKKEEPING]
    done = run.finished([step.key for step in steps])
    to_do = [step for step in steps if step.key not in done and step.kind != "refuse"]
    sets = {s.key: AnySet.model_validate(s.params) for s in steps if s.kind == "stimulus_set"}
    needs = [_needs(step, run.settings) for step in to_do]
    scratch = sorted((each.scratch for each in needs), reverse=True)
    summary = {
        "n_images": sum(each.n_images for each in sets.values()),
        "n_steps": len(steps),
        "n_cached_steps": len(done),
        "memory_bytes": max((each.memory for each in needs), default=0),
        "cache_bytes": sum(each.n_bytes for key, each in sets.items() if key not in done),
        "scratch_bytes": sum(scratch[: run.settings.worker_slots]),
        "result_bytes": sum(each.results for each in needs),
        "failures": [
            {"network": step.label, "detail": step.params["detail"]}
            for step in steps
            if step.kind == "refuse"
        ],
        "steps": [{"label": step.label, "cached": step.key in done} for step in steps],
    }
    return Outcome({"summary": summary})


def _needs(step: StepPlan, limits: Limits) -> Needs:
    if step.kind == "network":
        unit = units.NetworkTask.model_validate(step.params)
        n_units = sum(unit.layers.known[name].n_units for name in unit.layers.classified)
        n_embedded = len(unit.design.classes) * unit.design.spec.selectivity.identities
        embedding = _EMBEDDING_MATRICES * 8 * n_embedded**2 * ("clustering" in unit.design.analyses)
        scratch = 4 * n_units * unit.shown["selectivity"].stimuli.n_images
        return Needs(max(_SERVICE_BYTES, _WORKER_BYTES + embedding), scratch)
    if step.kind not in ("features", "population_network"):
        return Needs()
    task = populations.NetworkTask.model_validate(step.params)
    spec, layers, n_images = task.spec, task.showing.layers, task.showing.stimuli.n_images
    read = sum(readout_bytes(spec, layers, n_images))
    files = read * len(spec.formats) if isinstance(spec, FeaturesStudySpec) else 0
    files += read // 2 if spec.kind == "rsa" else 0
    if not compares_images(spec):
        return Needs(_SERVICE_BYTES, read + files, files)
    sizes = [4 * n_images * layer.n_units for layer in layers.values()]
    spilled = min(sum(sizes), limits.max_response_bytes) if max(sizes) > _HELD_BYTES / 3 else 0
    service = _SERVICE_BYTES + min(3 * max(sizes), _HELD_BYTES)
    worker = _WORKER_BYTES + _MATRICES * 8 * n_images**2
    return Needs(max(service, worker), read + files + spilled, files)
