"""`preferred_features`: the report on the images that steps of their own have found."""

import numpy as np
import pandas as pd

from invarlab_analysis.figures.preferred_features import comparison_figure, images_figure
from invarlab_analysis.report.sections import Grid, Plot, Section, counted, listed, mean_and_sd
from invarlab_analysis.studies.analysis import Analysis, LayerResults, values_of
from invarlab_analysis.studies.feature_images import read_feature_image
from invarlab_core.db.schema import Json


def report(results: LayerResults) -> list[Section]:
    design, settings = results.design, results.design.spec.preferred_features
    groups, curves, mixes = map(
        results.table, ("preferred_features", "feature_correlations", "feature_mixes")
    )
    grid, findings = [], []
    for target in design.feature_targets:
        best = mixes[(mixes["class"] == target) & mixes["best"]]
        raw, smooth = (
            results.estimate(measure, target, values_of(best, "r", blur=blur))
            for measure, blur in (("mix_r", 0), ("blurred_mix_r", settings.blur))
        )
        weights = best.loc[best["blur"] == 0, ["a", "b", "c"]].to_numpy(float)
        results.estimate("mix_inequality", target, np.abs(weights - 1 / 3).max(axis=1, initial=0))
        _summarise_curves(results, target, curves[curves["class"] == target])
        mix = ", ".join(f"{weight:.2f}" for weight in weights.mean(axis=0)) if raw.n else "–"
        n_units = (
            groups[groups["class"] == target]
            .groupby("preferred_level", dropna=False, sort=False)["n_units"]
            .sum()
        )
        grid.append(
            [target, ", ".join(map(str, n_units)), mix, mean_and_sd(raw, 2), mean_and_sd(smooth, 2)]
        )
        if raw.n:
            findings.append(f"{raw.mean:.2f} for {target}")

    seeds = results.model.seeds[: settings.networks]
    if settings.per_network:
        groups, curves, mixes = (rows[rows["seed"] == seeds[0]] for rows in (groups, curves, mixes))
    images = {
        target: [
            read_feature_image(
                results.run, None if pd.isna(name) else name, design.spec.stimuli.size
            )
            for name in groups.loc[groups["class"] == target, "artifact"]
        ]
        for target in design.feature_targets
    }
    whose = (
        f"network {seeds[0]}"
        if settings.per_network
        else f"those of {len(seeds)} networks that have such units"
    )
    section = Section(
        title="Preferred features",
        finding=(
            "The best mix of the specific units' preferred images correlates with the invariant "
            f"units' image at {listed(findings)}."
            if findings
            else "Every target lacks an image for some group of units, so none can be mixed."
        ),
        method=(
            f"Reverse correlation from a grey image: {settings.iterations} iterations of "
            f"{2 * settings.probes.grid**2:,} Gaussian probes each, weighted by the mean response "
            "of the group's units. The correlations with stimuli use the classification set, whose "
            "identities also gave the units their types."
        ),
        plots=[
            Plot(
                "preferred_features",
                images_figure(images, design.axis, design.levels.featured),
                f"The image that each group of units prefers, for {whose}.",
                figure=3,
            ),
            Plot(
                "feature_comparison",
                comparison_figure(
                    curves,
                    mixes[mixes["blur"] == 0],
                    design.feature_targets,
                    design.axis,
                    design.levels.featured,
                ),
                "Upper: each image's correlation with the target's stimuli, ± the standard error "
                "over stimuli. Lower: the invariant image's correlation with every mix of the "
                "three specific ones; the cross marks the best.",
                figure=3,
            ),
        ],
        grid=Grid(
            ["Target", "Units per group", "Best mix", "r", f"r after {settings.blur:g} px blur"],
            grid,
        ),
    )
    return [section]


def _summarise_curves(results: LayerResults, target: str, curves: pd.DataFrame) -> None:
    """How far each specific image peaks from its own level, and how flat the invariant one is."""
    axis, misses, flatness = results.design.axis, [], []
    for _, rows in curves.astype({"mean_r": float}).groupby("seed", dropna=False):
        invariant = values_of(rows, "mean_r", type="invariant")
        specific = rows.dropna(subset="preferred_level").pivot(
            index="preferred_level", columns="level", values="mean_r"
        )
        if specific.notna().all(axis=None) and np.isfinite(invariant).all():
            peaks = specific.idxmax(axis=1).map(axis.position) - specific.index.map(axis.position)
            misses.append(peaks.abs().max() if axis.is_ordered else np.nan)
            flatness.append(np.ptp(invariant) / np.ptp(specific.to_numpy(), axis=1).mean())
    results.estimate("feature_peak_miss", target, np.array(misses, float))
    results.estimate("feature_relative_modulation", target, np.array(flatness, float))


def methods(spec: Json, _: Json) -> str:
    return (
        "Preferred feature images came from reverse correlation with Gaussian probes, over "
        f"{counted(spec['preferred_features']['iterations'], 'iteration')}."
    )


ANALYSIS = Analysis(None, report, methods)
