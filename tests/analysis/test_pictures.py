import io
from xml.etree import ElementTree

import numpy as np
from PIL import Image

from invarlab_analysis.figures.pictures import lettered, picture
from invarlab_analysis.figures.stimuli import gallery
from invarlab_analysis.figures.style import panels


def pixels(drawn):
    return np.asarray(Image.open(io.BytesIO(drawn.png)))


def test_panels_are_joined_whole_and_keep_their_own_glyphs_and_clips():
    def draw(_, stack):
        stack[0].plot([0, 1], [2, 3], "o-")

    first, second = (picture(panels([title], 1, draw)) for title in ("a", "</svg> url(#a)"))
    both = lettered([first, second])
    strip, height = 60, len(pixels(first))
    np.testing.assert_array_equal(pixels(both)[strip : strip + height], pixels(first))
    np.testing.assert_array_equal(pixels(both)[2 * strip + height :], pixels(second))
    root = ElementTree.fromstring(both.svg)
    names = [each.get("id") for each in root.iter() if each.get("id")]
    assert len(set(names)) == len(names)
    values = [value for each in root.iter() for value in each.attrib.values()]
    used = {each.partition("#")[2].rstrip(")") for each in values if each.startswith(("#", "url("))}
    assert used
    assert used <= set(names)
    assert root.get("viewBox") == "0 0 518.4 216"


def test_a_gallery_keeps_grey_levels_and_marks_a_missing_image():
    images = np.stack([np.full((50, 50), 77.2), np.full((50, 50), np.nan)])[None]
    drawn = picture(gallery(images, ["row"], ["grey", "none"]))
    assert (pixels(drawn) == 77).all(axis=2).sum() > 150**2
    assert b"no units" in drawn.svg
