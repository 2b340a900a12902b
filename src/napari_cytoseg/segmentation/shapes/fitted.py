"""The numbers that weigh the networks' answers against the strokes.

They were chosen one at a time, for the least error of `benchmarks/accuracy.py` on the labelled sets. The
networks' own weights have never seen those images. All odds are log-odds.
"""

from typing import NamedTuple


class NucleusConstants(NamedTuple):
    largest_radius: float = 13.5
    """In working pixels. Beyond it, the network sees the picture at half size."""
    giants_from: float = 7.5
    giant_radius: float = 20
    """From this usual radius on, nuclei of at least this radius are also looked for at half size."""
    giant_radii: float = 2.5
    """The size that the network is then told to expect, in usual radii."""
    stroke_weight: float = 3
    """What a stroke adds to the network's answer."""
    objection: float = 40
    """What a candidate's score loses if it lies wholly under another class's stroke."""
    pixel_weight: float = 0.35
    """The say of the classifier's own odds on a border, each within `strongest_pixel`."""
    strongest_pixel: float = 4
    blur: float = 0.03
    """Of those odds, in radii of a nucleus."""
    leaning: float = 0
    largest_hole: float = 0.2
    """In squared radii. A larger one is the cytoplasm within a ring of lobes."""
    size_weight: float = 1.25
    """What a score gains for the logarithm of the area over the usual one, within `sizes`."""
    sizes: tuple[float, float] = -2, 0.7
    least_score: tuple[float, float] = 2, 3.6
    """A small nucleus has to score `score_margin` less than the painted ones do, within these limits."""
    score_margin: float = 4.4
    small_to_large: tuple[float, float] = 0.6, 1.3
    """In usual areas. From the second on, the lower limit is enough."""


class CellConstants(NamedTuple):
    least_first_odds: float = -3
    """That a nucleus has a cell, for it to get a second look."""
    least_odds: float = -1
    least_first_chance: float = 0.5
    """That two nuclei share a cell, for them to be joined before the second look."""
    least_chance: float = 0.3
    outline_weight: float = 35
    """The odds of cytoplasm fall by this much for each radius of the cell past its outline."""
    core: float = 0.8
    """The share of that radius within which they rise no more."""
    leaning: float = 0.5
    rim_weight: float = 1.2
    """The say of the classifier's odds within `strongest_pixel`, less `rim_share` of their local mean."""
    strongest_pixel: float = 5
    rim_share: float = 0.7
    rim_width: float = 1
    blur: float = 0.08
    smoothing: float = 0.2
    """Of the border that the watershed gives. These three are in radii of a nucleus."""


NUCLEI, CELLS = NucleusConstants(), CellConstants()
