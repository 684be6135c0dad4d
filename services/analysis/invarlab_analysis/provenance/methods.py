"""The methods paragraph. Each sentence is written only if what it describes took place."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from invarlab_analysis.provenance import materials, population_methods, unit_methods
from invarlab_analysis.provenance.citations import REFERENCES
from invarlab_analysis.provenance.materials import values
from invarlab_analysis.report.sections import counted, listed
from invarlab_core.db.schema import Json

# Users' names stay text. An underscore within a word, or the < of a p value, is harmless.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|<(?! )|(?<!\w)_|_(?!\w)|&(?=#?\w+;)")
_ANALYSES = {
    "unit_invariance": unit_methods.analyses,
    "pattern_invariance": population_methods.patterns,
    "rsa": population_methods.rsa,
    "features": population_methods.features,
}


@dataclass(frozen=True)
class Methods:
    paragraph: str
    references: list[str]

    @property
    def markdown(self) -> str:
        text = _MARKUP.sub(r"\\\g<0>", self.paragraph)
        cited = "".join(f"- {reference}\n" for reference in self.references)
        return f"# Methods\n\n{text}\n" + f"\n## References\n\n{cited}" * bool(cited)


def methods_of(summary: Json) -> Methods:
    kind, studies = summary["resolved_spec"]["kind"], summary.get("variant_summaries", [summary])
    stimuli = unit_methods.stimuli if kind == "unit_invariance" else materials.stimuli
    sentences = [
        *_sweep(summary),
        *_merged(map(stimuli, studies)),
        *materials.networks(studies),
        *materials.recordings(summary),
        *_merged(map(_ANALYSES[kind], studies)),
        *materials.software(summary),
    ]
    paragraph = " ".join(" ".join(dict.fromkeys(sentences)).split())
    return Methods(paragraph, [full for short, full in REFERENCES.items() if short in paragraph])


def _merged(variants: Iterable[Iterable[str]]) -> list[str]:
    """What variants share is said once, and what one adds stands where it belongs."""
    merged: list[str] = []
    for sentences in variants:
        place = len(merged)
        for sentence in reversed(list(sentences)):
            if sentence in merged:
                place = merged.index(sentence)
            else:
                merged.insert(place, sentence)
    return merged


def _sweep(summary: Json) -> Iterator[str]:
    swept: dict[str, list[object]] = {}
    for variant in (variants := summary.get("variants", [])):
        for name, value in variant["labels"].items():
            swept.setdefault(name.replace("_", " "), []).append(value)
    if swept:
        axes = [f"{name} ({values(levels)})" for name, levels in swept.items()]
        yield f"The study ran in {counted(len(variants), 'variant')}, by {listed(axes)}."
