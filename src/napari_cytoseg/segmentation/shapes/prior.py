"""What the painted cells are like as whole objects."""

import math
from typing import NamedTuple

LONGEST_REACH = 14.0


class ShapePrior(NamedTuple):
    """Lengths are in radii of the working grid. The defaults stand until a painted nucleus is found."""

    nucleus_area: float = math.pi
    nucleus_score: float = 5.0
    """How sure the network is of the painted nuclei."""
    reach: float = LONGEST_REACH
    """How far cytoplasm may lie from its nucleus."""

    def nucleus_radius(self, radius: float) -> float:
        """As measured on whole nuclei. The grid's own `radius` is a rough guess from the colours."""
        return radius * math.sqrt(self.nucleus_area / math.pi)
