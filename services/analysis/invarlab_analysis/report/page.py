"""Fills the template. Pictures are embedded, so the page needs no other file."""

import base64
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from invarlab_analysis.report.sections import Section
from invarlab_core.db.schema import Json
from invarlab_core.specs.models import ModelSpec


@dataclass(frozen=True)
class Chapter:
    model: ModelSpec
    layer: str
    stimulus_seed: int
    sections: Sequence[Section]
    claims: Sequence[Json]


@dataclass(frozen=True)
class StimulusView:
    name: str
    description: str
    contact_sheet: bytes


def keep_figures(
    sections: Sequence[Section],
    artifacts: dict[str, bytes | Path],
    advance: Callable[[float], None],
) -> None:
    plots = [plot for section in sections for plot in section.plots]
    for place, plot in enumerate(plots):
        advance(place / len(plots))
        artifacts.update(plot.picture.files(plot.name))


def render(template: str, summary: Json, **content: object) -> bytes:
    templates = Environment(
        loader=PackageLoader("invarlab_analysis.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["base64"] = lambda data: base64.b64encode(data).decode()
    templates.filters["count"] = "{:,}".format
    templates.filters["pretty"] = partial(json.dumps, indent=2, ensure_ascii=False)
    page = templates.get_template(f"{template}.html.jinja").render(
        summary=summary,
        spec=summary["resolved_spec"],
        collection=summary["collection"],
        **content,
    )
    return page.encode()
