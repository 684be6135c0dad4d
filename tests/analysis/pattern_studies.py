"""Runs a pattern study without services, on patterns whose invariance is known."""

import json
from collections import defaultdict
from itertools import product

import numpy as np
import pandas as pd

from invarlab_analysis.patterns import METHOD
from invarlab_analysis.populations.method import Context, NetworkName, Results
from invarlab_analysis.recordings.recording import PATTERN_LABELS, Recording, Responses
from invarlab_analysis.recordings.simulation import simulate
from invarlab_analysis.stats.cores import Cores
from invarlab_analysis.stats.products import Products
from invarlab_core.levels import level_text
from invarlab_core.specs.pattern_study import PatternStudySpec
from invarlab_core.specs.recording import Simulation

LEVELS = [0, 45, 90, 135, 180]
NET = NetworkName("net", "imagenet", None, "imagenet", "resnet")
FLAT_AND_INVARIANT = {"EVC": {"invariance": 0}, "LOC": {"invariance": 1}}


class Study:
    """`networks` maps a name to its layers, each (images, units) values or `Products`."""

    def __init__(self, recordings=(), manifest=None, pixels=None, networks=None, **settings):
        networks = networks or {}
        spec = {"kind": "pattern_invariance", "bootstraps": 200}
        spec["recordings"] = [each.name for each in recordings]
        spec["models"] = [{"name": "any"}] * bool(networks)
        if manifest is not None and "collection" not in settings:
            spec["stimuli"] = "set"
        self.context = Context(PatternStudySpec(**spec | settings), manifest, Cores(2), None)
        self.networks, self.parts = list(networks), defaultdict(list)
        pixels = None if pixels is None else as_products(pixels)
        self.baselines = METHOD.baselines(self.context, pixels, {"recordings": recordings})
        self.keep(self.baselines.tables)
        for name, layers in networks.items():
            named = ((f"layer{n}", as_products(each)) for n, each in enumerate(layers, 1))
            self.keep(METHOD.network(self.context, name, named, self.baselines.carried).tables)

    def keep(self, tables):
        for name, table in tables.items():
            json.dumps(table.rows, allow_nan=False)
            self.parts[name].append(table)

    def table(self, name, **where):
        if not (parts := self.parts[name]):
            return pd.DataFrame()
        assert all(part.columns == parts[0].columns for part in parts)
        rows = pd.DataFrame([row for part in parts for row in part.rows], columns=parts[0].columns)
        for column, value in where.items():
            rows = rows[rows[column].isna() if value is None else rows[column] == value]
        return rows

    def row(self, name, **where):
        (row,) = self.table(name, **where).to_dict("records")
        return {key: None if pd.isna(cell) else cell for key, cell in row.items()}

    def report(self):
        results = Results(self.networks, self.table, lambda _: self.baselines.carried)
        report = METHOD.report(self.context, results)
        self.keep(report.tables)
        return {section.title: section for section in report.sections}


def as_products(layer):
    return layer if isinstance(layer, Products) else Products.of(layer)


def crossing(identities=8, levels=LEVELS, repeats=1):
    names = [f"object_{n}" for n in range(1, identities + 1)]
    rows = pd.DataFrame(
        product(names, levels, range(repeats)), columns=["identity", "level", "repeat"]
    )
    return rows.assign(id=[f"image{n}" for n in range(len(rows))], **{"class": "thing"})


def planted(rng, invariance, identities=8, levels=5, units=300):
    """In the order of `crossing`."""
    shared = np.sqrt(invariance) * rng.normal(size=(identities, 1, units))
    own = np.sqrt(1 - invariance) * rng.normal(size=(identities, levels, units))
    return (shared + own + 0.5 * rng.normal(size=units)).reshape(-1, units)


def network_study(invariances, recordings=(), identities=8, seed=0, **settings):
    rng = np.random.default_rng(seed)
    layers = [planted(rng, each, identities) for each in invariances]
    pixels = planted(rng, 0.2, identities)
    return Study(recordings, crossing(identities), pixels, {NET: layers}, **settings)


def simulated(regions=FLAT_AND_INVARIANT, **settings):
    return simulate(Simulation(regions=regions, **settings))


def responses(labels, values, region="IT", subject=None):
    text = dict.fromkeys(PATTERN_LABELS)
    text |= {name: list(map(level_text, labels[name])) for name in PATTERN_LABELS if name in labels}
    channels = list(map(str, range(values.shape[1])))
    return Responses(region, subject, pd.DataFrame(text, dtype=object), values, channels)


def recorded(*parts):
    return [Recording("lab", False, list(parts))]
