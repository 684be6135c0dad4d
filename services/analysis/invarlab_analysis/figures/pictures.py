"""Drawings as SVG and PNG files."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from string import ascii_uppercase

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure, FigureBase
from PIL import Image

from invarlab_analysis.figures.style import WIDTH_INCHES, Drawing

_DPI = 300
_POINTS = 72
_SVG_BODY = re.compile(rb"</metadata>(.*)</svg>", re.DOTALL)
_SVG_NAME = re.compile(rb'( id="|href="#|url\(#)')


@dataclass(frozen=True)
class Picture:
    svg: bytes
    png: bytes
    height_inches: float

    def files(self, name: str) -> dict[str, bytes]:
        return {f"figures/{name}.svg": self.svg, f"figures/{name}.png": self.png}


def picture(drawing: Drawing) -> Picture:
    figure = Figure((WIDTH_INCHES, drawing.height_inches), dpi=_DPI, layout="constrained")
    canvas = FigureCanvasAgg(figure)
    drawing.draw(figure)
    _lay_out(figure)
    canvas.draw()  # type: ignore[no-untyped-call]
    pixels = Image.fromarray(np.asarray(canvas.buffer_rgba()))  # type: ignore[no-untyped-call]
    figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return Picture(svg.getvalue(), _png(pixels), drawing.height_inches)


def lettered(panels: Sequence[Picture]) -> Picture:
    """Finished pictures as the panels of one, each below the last. Nothing is drawn again."""
    if len(panels) == 1:
        return panels[0]
    parts = [each for at, panel in enumerate(panels) for each in (_letter(at), panel)]
    groups, top = [], 0.0
    for place, part in enumerate(parts):
        (body,) = _SVG_BODY.findall(part.svg)
        body = _SVG_NAME.sub(rb"\1part%d-" % place, body)
        groups.append(b'<g transform="translate(0 %g)">%b</g>\n' % (_POINTS * top, body))
        top += part.height_inches
    width, height = _POINTS * WIDTH_INCHES, _POINTS * top
    opening = (
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'width="{width:g}pt" height="{height:g}pt" viewBox="0 0 {width:g} {height:g}">\n'
        '<rect width="100%" height="100%" fill="white"/>\n'
    )
    pixels = np.vstack([np.asarray(Image.open(io.BytesIO(part.png))) for part in parts])
    svg = b"".join([opening.encode(), *groups, b"</svg>\n"])
    return Picture(svg, _png(Image.fromarray(pixels)), top)


@cache
def _letter(place: int) -> Picture:
    def draw(canvas: FigureBase) -> None:
        canvas.text(0.005, 0.1, ascii_uppercase[place], fontsize=11, fontweight="bold")

    return picture(Drawing(0.2, draw))


def _png(pixels: Image.Image) -> bytes:
    pixels.convert("RGB").save(file := io.BytesIO(), "png", compress_level=2, dpi=(_DPI, _DPI))
    return file.getvalue()


def _lay_out(figure: Figure) -> None:
    """Once, for both files. Its time goes to measuring ticks, so that is kept rare."""
    for axes in figure.axes:
        # Ticks' labels reach further than their marks, and an absent label needs no place.
        axes.spines[:].set_in_layout(False)
        for axis in (axes.xaxis, axes.yaxis):
            if not axis.get_label_text():
                axis.set_label_coords(0.5, 0.5)
    if figure.axes and (engine := figure.get_layout_engine()):
        engine.execute(figure)
    figure.set_layout_engine(None)
