import numpy as np

from napari_cytoseg.segmentation.splitting import split_nuclei

Y, X = np.indices((70, 90))


def test_touching_nuclei_part_and_a_long_one_stays_whole():
    pair = (np.hypot(Y - 35, X - 30) < 12) | (np.hypot(Y - 35, X - 49) < 12)
    assert [split_nuclei(pair, 12, eagerness).max() for eagerness in (0, 0.5)] == [1, 2]
    assert split_nuclei(np.hypot(Y - 35, (X - 45) / 3) < 10, 12).max() == 1
