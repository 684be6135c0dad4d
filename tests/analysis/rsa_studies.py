"""Runs an RSA study's steps in this process, on arrays."""

import io
from dataclasses import dataclass
from itertools import count

import numpy as np
import pandas as pd
from scipy.spatial.distance import squareform

from invarlab_analysis.populations.method import Context, NetworkName, Results
from invarlab_analysis.recordings.recording import (
    CONDITION_LABELS,
    PATTERN_LABELS,
    Rdm,
    Recording,
    Responses,
)
from invarlab_analysis.rsa import METHOD
from invarlab_analysis.stats.cores import Cores
from invarlab_analysis.stats.products import Products
from invarlab_core.specs.rsa_study import RsaStudySpec


def names(n):
    return [f"image{number}" for number in range(n)]


def manifest_of(ids):
    return pd.DataFrame({"id": ids, "class": "things", "identity": ids})


def labels_of(columns, **given):
    size = len(next(iter(given.values())))
    return pd.DataFrame({name: given.get(name, [None] * size) for name in columns}, dtype=object)


def rdm_part(region, subject, cells, ids, order=None, session=None, measure=None):
    order = np.arange(len(ids)) if order is None else order
    matrix = squareform(cells, checks=False)[np.ix_(order, order)]
    labels = labels_of(CONDITION_LABELS, id=[ids[at] for at in order])
    return Rdm(region, subject, session, labels, matrix, measure)


def responses_part(region, subject, values, **labels):
    channels = [str(number) for number in range(values.shape[1])]
    return Responses(region, subject, labels_of(PATTERN_LABELS, **labels), values, channels)


def recording(*parts, name="brain", **options):
    return Recording(name, False, list(parts), **options)


@dataclass
class Study:
    tables: dict
    artifacts: dict
    sections: list

    def rows(self, table, **where):
        rows = self.tables[table]
        return rows[(rows[list(where)] == pd.Series(where, dtype=object)).all(axis=1)]

    def row(self, table, **where):
        ((_, row),) = self.rows(table, **where).iterrows()
        return row


def _travelled(arrays):
    file = io.BytesIO()
    np.savez(file, **arrays)
    file.seek(0)
    return dict(np.load(file, allow_pickle=False))


def run_study(folder, recordings=(), networks=None, manifest=None, pixels=None, models=(), **spec):
    """`networks` maps a name to its layers' patterns."""
    networks, files = networks or {}, count()
    spec = RsaStudySpec.model_validate(
        {
            "kind": "rsa",
            "stimuli": None if manifest is None else "stimuli",
            "models": [{"name": "any"}] * bool(networks),
            "recordings": [f"r{at}" for at in range(len(recordings))],
            "model_rdms": [f"m{at}" for at in range(len(models))],
            "bootstrap": {"draws": 100},
        }
        | spec
    )
    context = Context(spec, manifest, Cores(2), lambda: folder / f"{next(files)}.h5")
    given = {"recordings": recordings, "model_rdms": models}
    steps = {
        None: METHOD.baselines(context, None if pixels is None else Products.of(pixels), given)
    }
    carried = _travelled(steps[None].carried)
    for name, layers in networks.items():
        if isinstance(name, str):
            name = NetworkName(name, "imagenet", None, "imagenet", "resnet")
        products = (
            (layer, values if isinstance(values, Products) else Products.of(values))
            for layer, values in layers.items()
        )
        steps[name] = METHOD.network(context, name, products, carried)
    rows, columns = {}, {}
    for step in steps.values():
        for name, table in step.tables.items():
            assert columns.setdefault(name, table.columns) == table.columns
            rows.setdefault(name, []).extend(table.rows)
    tables = {name: pd.DataFrame(rows[name], columns=columns[name]) for name in rows}
    results = Results(
        list(steps)[1:],
        lambda name: tables.get(name, pd.DataFrame()),
        lambda name: _travelled(steps[name].carried),
    )
    artifacts = [item for step in steps.values() for item in step.artifacts.items()]
    assert len({name.lower() for name, _ in artifacts}) == len(artifacts)
    return Study(tables, dict(artifacts), METHOD.report(context, results).sections)
