"""The tools that the benchmarks compare with. Each learns from one painted image and returns a segmenter."""

import contextlib
import io
from collections.abc import Callable

import numpy as np

Segmenter = Callable[[np.ndarray], np.ndarray]


def skimage_forest(image: np.ndarray, strokes: np.ndarray) -> Segmenter:
    """scikit-image's trainable segmentation, with the settings of its gallery example."""
    from skimage import feature, future
    from sklearn.ensemble import RandomForestClassifier

    def features(pixels: np.ndarray) -> np.ndarray:
        return feature.multiscale_basic_features(
            pixels, edges=False, sigma_min=1, sigma_max=16, channel_axis=-1
        )

    forest = RandomForestClassifier(50, max_depth=10, max_samples=0.05, n_jobs=-1, random_state=0)
    future.fit_segmenter(strokes, features(image), forest)
    return lambda pixels: future.predict_segmenter(features(pixels), forest).astype(np.uint8)


def convpaint_gaussian(image: np.ndarray, strokes: np.ndarray) -> Segmenter:
    """napari-convpaint with its Gaussian features. It needs `pip install napari-convpaint`."""
    from napari_convpaint.convpaint_model import ConvpaintModel

    model = ConvpaintModel("gaussian")
    model.set_params(channel_mode="rgb", normalize=3, ignore_warnings=True)
    with contextlib.redirect_stdout(io.StringIO()):
        model.train([image.transpose(2, 0, 1)], [strokes])
    return lambda pixels: np.asarray(model.segment(pixels.transpose(2, 0, 1))).astype(np.uint8)
