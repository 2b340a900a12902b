import cv2
import numpy as np

from napari_cytoseg.segmentation.tiled import in_tiles


def test_tiles_give_what_the_whole_gives_where_nothing_reaches_past_their_halo():
    picture = np.random.default_rng(0).integers(0, 256, (1500, 2300), np.uint8)
    windows = []

    def work(window):
        windows.append(window)
        return [cv2.blur(picture[window], (21, 21)), picture[window] > 9]

    blurred, bright = in_tiles(work, picture.shape, 10)
    assert len(windows) == 6
    assert np.array_equal(blurred, cv2.blur(picture, (21, 21))) and np.array_equal(bright, picture > 9)
