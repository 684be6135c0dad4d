"""Results that show themselves in a notebook."""

from dataclasses import dataclass, field
from html import escape

_FIGURE_WIDTH = 720


@dataclass(frozen=True)
class Figure:
    name: str
    png: bytes = field(repr=False)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        # Figures are drawn for print, and would fill the screen.
        return self.png, {"width": _FIGURE_WIDTH}


@dataclass(frozen=True)
class Report:
    html: str = field(repr=False)

    def _repr_html_(self) -> str:
        # In a frame, its styles do not reach the notebook, and nothing in it can run.
        style = "width: 100%; height: 80vh; border: 0"
        return f'<iframe sandbox srcdoc="{escape(self.html)}" style="{style}"></iframe>'
