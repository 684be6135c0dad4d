"""The steps that run a population study's method on the baselines, and on each network."""

import io
import pkgutil
from itertools import chain
from typing import Any

import numpy as np

from invarlab_analysis.populations.method import Carried, Context, Measured, Method
from invarlab_analysis.populations.recordings import stored_recording
from invarlab_analysis.populations.showing import manifest_of
from invarlab_analysis.populations.tasks import BaselinesTask, NetworkTask, StudyTask, name_of
from invarlab_analysis.stats.cores import Cores
from invarlab_analysis.step_run import Outcome, StepRun
from invarlab_core.errors import InputError
from invarlab_core.specs.image_sets import Transformed
from invarlab_core.specs.stimulus_sets import Design

METHODS = {
    "pattern_invariance": "invarlab_analysis.patterns:METHOD",
    "rsa": "invarlab_analysis.rsa:METHOD",
}


def method_of(task: StudyTask) -> Method[Any]:
    method: Method[Any] = pkgutil.resolve_name(METHODS[task.spec.kind])
    return method


def context_of(run: StepRun, task: StudyTask) -> Context[Any]:
    manifest = manifest_of(run, task.stimuli) if task.stimuli else None
    return Context(
        task.spec, manifest, Cores(run.settings.threads, run.keep_going), run.scratch_file
    )


def measure_baselines(run: StepRun) -> Outcome:
    task = BaselinesTask.of(run)
    context, pixels = context_of(run, task), None
    if task.pixels and context.manifest is not None:
        ((_, pixels),) = task.pixels.products(run, context.manifest["id"].tolist())
    recordings = {
        role: [stored_recording(run, key) for key in keys] for role, keys in task.recordings.items()
    }
    if task.stimuli and any(each.in_stimulus_order for each in chain(*recordings.values())):
        _require_one_order(task.stimuli.design, context)
    return _outcome(run, method_of(task).baselines(context, pixels, recordings))


def _require_one_order(design: Design, context: Context[Any]) -> None:
    """Data without labels would be misjoined if the spec's order were not the images'."""
    if isinstance(design, Transformed) and context.manifest is not None:
        shown = list(context.manifest["identity"].unique())
        if (
            design.transform[design.factor] != design.levels
            or (design.identities or shown) != shown
        ):
            raise InputError(
                "`stimulus_order` means identities in natural order and then rising levels, but "
                "the spec lists them otherwise. Give the recording `identities` and `levels` in "
                "its own order.",
                "recordings",
            )


def measure_network(run: StepRun) -> Outcome:
    task = NetworkTask.of(run)
    context, network = context_of(run, task), task.showing.network
    assert context.manifest is not None
    assert task.baselines
    layers = task.showing.products(run, context.manifest["id"].tolist())
    baselines = carried_by(run, task.baselines)
    measured = method_of(task).network(context, name_of(network), layers, baselines)
    measured.tables.add("networks", network.provenance)
    return _outcome(run, measured)


def carried_by(run: StepRun, step_key: str) -> Carried:
    data = run.store.get(f"{run.result_of(step_key)['prefix']}/carried.npz")
    arrays: Carried = np.load(io.BytesIO(data))
    return dict(arrays)


def _outcome(run: StepRun, measured: Measured) -> Outcome:
    data = io.BytesIO()
    np.savez(data, allow_pickle=False, **measured.carried)
    run.store.put(f"{run.prefix}/carried.npz", data.getbuffer())
    return Outcome({"prefix": run.prefix}, measured.tables, measured.artifacts)
