from pathlib import Path

import numpy as np
import pandas as pd

from napari_cytoseg.batch.heat_map import DENSITY, heat_map, mappable
from napari_cytoseg.batch.slides import SlideResult

SLIDE = SlideResult(Path(), "", height=100, width=300, pixel_size=0.5, cells=3)
TABLE = pd.DataFrame(
    {"cell": [1, 2, 3], "x_um": 0, "top": 10, "bottom": 20, "left": [0, 60, 250], "right": [9, 70, 260]}
).assign(nc_ratio=[0.2, 0.4, np.nan])


def test_density_is_per_square_millimetre_and_a_mean_skips_what_is_unknown():
    assert mappable(TABLE) == [DENSITY, "nc_ratio"]
    np.testing.assert_allclose(heat_map(TABLE, SLIDE, side=100).values, [[2 / 0.05**2, np.nan, 1 / 0.05**2]])
    np.testing.assert_allclose(heat_map(TABLE, SLIDE, "nc_ratio", 100).values, [[0.3, np.nan, np.nan]])
    assert np.isnan(heat_map(TABLE[:0], SLIDE).values).all()
