"""The rows and columns that all of a study's RDMs share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from invarlab_analysis.recordings.joining import first_of_repeats, join_to_stimuli
from invarlab_analysis.recordings.name_index import some
from invarlab_analysis.recordings.recording import (
    CONDITION_LABELS,
    Part,
    Recording,
    condition_id,
    part_title,
)
from invarlab_analysis.stats.arrays import Indices
from invarlab_analysis.stats.products import Products
from invarlab_core.errors import InputError

_WHAT_IS_SHOWN = CONDITION_LABELS[1:]


@dataclass(frozen=True, eq=False)
class Conditions:
    labels: pd.DataFrame
    """A manifest's row for each. Repeated images go by the id of the first."""
    of_images: Indices

    @classmethod
    def of(cls, manifest: pd.DataFrame) -> Self:
        labels = manifest.reindex(columns=CONDITION_LABELS).astype(object)
        firsts, of_images = np.unique(first_of_repeats(manifest), return_inverse=True)
        return cls(labels.iloc[firsts].reset_index(drop=True), of_images)

    def __len__(self) -> int:
        return len(self.labels)

    def averaged(self, images: Products) -> Products:
        if len(self) == len(images):
            return images
        member = self.of_images == np.arange(len(self))[:, None]
        return images.averaged(member / member.sum(axis=1, keepdims=True))

    def places(self, part: Part) -> Indices:
        """The condition of each row of a joined part."""
        places = pd.Index(self.labels["id"]).get_indexer(pd.Index(part.labels["id"]))
        if lacking := self.labels["id"][~self.labels.index.isin(places)].tolist():
            raise InputError(
                f"The recording of {part_title(part.region, part.subject)} has no data of its own "
                f"for {some(lacking)}. Label each image's data with that image's id.",
                "recordings",
            )
        return np.asarray(places, np.int64)


def joined(
    recordings: Sequence[Recording], manifest: pd.DataFrame | None
) -> tuple[Conditions, list[Recording]]:
    """Where there are no stimuli, the conditions of the first recording stand in for them."""
    if manifest is not None:
        return Conditions.of(manifest), [join_to_stimuli(each, manifest) for each in recordings]
    first = recordings[0]
    unlabelled = [each.name for each in recordings if each.in_stimulus_order]
    if 0 < len(unlabelled) < len(recordings):
        raise InputError(
            f"{unlabelled[0]} follows the order of the stimuli, but the study has none, and other "
            "recordings name their conditions. Give `stimuli`, or list its `conditions`.",
            "recordings",
        )
    manifest = _own_conditions(first)
    try:
        others = [join_to_stimuli(_by_conditions(each), manifest) for each in recordings]
    except InputError as error:
        raise InputError(
            f"{error} This study's stimuli are the conditions of {first.name}.", error.field
        ) from error
    return Conditions.of(manifest), others


def _by_conditions(recording: Recording) -> Recording:
    """Ids that number the trials of repeated conditions give way to the conditions' names."""
    parts = []
    for part in recording.parts:
        labels = part.labels
        repeated = labels.reindex(columns=["run", "repeat"]).notna().any(axis=None)
        if repeated and labels["id"].is_unique and labels["identity"].notna().all():
            shown = labels[_WHAT_IS_SHOWN].astype(object).where(labels.notna(), None)
            if shown.duplicated().any():
                names = list(map(condition_id, shown["identity"], shown["level"]))
                part = replace(part, labels=labels.assign(id=names))
        parts.append(part)
    return replace(recording, parts=parts)


def _own_conditions(recording: Recording) -> pd.DataFrame:
    labels = _by_conditions(recording).parts[0].labels[CONDITION_LABELS].astype(object)
    if recording.in_stimulus_order:
        count = labels["id"].nunique() or len(labels)
        labels = pd.DataFrame({"id": [str(number + 1) for number in range(count)]}, dtype=object)
    labels = labels.drop_duplicates().reindex(columns=CONDITION_LABELS).astype(object)
    # Two classes may each have an object of one name.
    shared = labels["id"].duplicated(keep=False) & labels["class"].notna()
    labels.loc[shared, "id"] = labels.loc[shared, "class"] + "/" + labels.loc[shared, "id"]
    labels["identity"] = labels["identity"].where(labels["identity"].notna(), labels["id"])
    return labels.drop_duplicates("id").reset_index(drop=True)
