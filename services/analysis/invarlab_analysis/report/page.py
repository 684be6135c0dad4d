"""Fills the template. Pictures are embedded, so the page needs no other file."""

import base64
import json
from collections.abc import Sequence
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined

from invarlab_analysis.report.sections import Plot, Section
from invarlab_core.db.schema import Json
from invarlab_core.specs.collection import CollectionSummary
from invarlab_core.specs.stimuli import StimulusDesign
from invarlab_core.specs.unit_study import ModelSpec


@dataclass(frozen=True)
class Chapter:
    model: ModelSpec
    layer: str
    stimulus_seed: int
    sections: Sequence[Section]
    claims: Sequence[Json]


@dataclass(frozen=True)
class StimulusView:
    design: StimulusDesign
    contact_sheet: bytes


def render_page(
    summary: Json,
    collection: CollectionSummary,
    chapters: Sequence[Chapter],
    stimuli: Sequence[StimulusView],
    calibration: Plot,
) -> str:
    templates = Environment(
        loader=PackageLoader("invarlab_analysis.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["base64"] = lambda data: base64.b64encode(data).decode()
    templates.filters["count"] = "{:,}".format
    return templates.get_template("report.html.jinja").render(
        summary=summary,
        spec=summary["resolved_spec"],
        spec_text=json.dumps(summary["resolved_spec"], indent=2, ensure_ascii=False),
        collection=collection,
        chapters=chapters,
        stimuli=stimuli,
        calibration=calibration,
    )
