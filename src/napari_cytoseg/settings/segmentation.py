"""The parameters of stroke-trained segmentation, stage by stage."""

from typing import Any, Literal

from napari_cytoseg.settings.fields import Stage, setting

ColorSpace = Literal["RGB", "XYZ", "LUV", "LAB", "LCH", "YIQ", "YUV", "YCbCr", "YCh1Ch2", "I1I2I3", "HSL"]


class SimplifySettings(Stage):
    title = "Simplify (PDE)"

    pde_iterations: int = setting(
        0, "Iterations", "Steps of smoothing that keeps edges. 0 leaves the image as it is.", low=0, high=100
    )
    pde_edge: float = setting(
        10.0,
        "Edge contrast r",
        "Edges stronger than this, in grey levels a pixel, are kept sharp.",
        low=0.5,
        high=100,
        log=True,
    )
    pde_attachment: float = setting(
        0.1,
        "Attachment α_a",
        "How strongly the smoothed image is pulled back to the original.",
        low=0,
        high=2,
    )
    pde_shock: float = setting(
        0.2, "Sharpening α_c", "How strongly blurred edges are sharpened.", low=0, high=2
    )


class FeatureSettings(Stage):
    title = "Features"

    color_space: ColorSpace = setting(
        "YCh1Ch2",
        "Colour space",
        "The three numbers that describe a pixel's colour.",
        choices={"YCh1Ch2": "YCh1Ch2 (recommended)"},
    )


class ClassifierSettings(Stage):
    title = "Classify"

    classifier: Literal["bayes", "knn", "svm"] = setting(
        "bayes",
        "Classifier",
        "The method that learns the classes from your strokes.",
        choices={"bayes": "Bayes", "knn": "Nearest neighbours (kNN)", "svm": "Support vectors (SVM)"},
    )
    bayes_components: int = setting(
        1,
        "Gaussians a class",
        "Use more than one where a class has several distinct colours.",
        low=1,
        high=8,
        when={"classifier": ("bayes",)},
    )
    samples: int = setting(
        334,
        "Pixels a class n",
        "How many painted pixels of each class and image to learn from.",
        low=5,
        high=5000,
        log=True,
        when={"classifier": ("knn", "svm")},
    )
    sampling: Literal["random", "representative"] = setting(
        "random",
        "Choice of pixels",
        "Draw n pixels at random, or keep a few that cover each class's colours.",
        choices={"random": "At random", "representative": "Few and representative"},
        when={"classifier": ("knn", "svm")},
    )
    cross_validate: bool = setting(
        False,
        "Choose k, C, σ for me",
        "Try several values and keep those that best predict held-out strokes.",
        when={"classifier": ("knn", "svm")},
    )
    knn_k: int = setting(
        9,
        "Neighbours k",
        "How many of the most similar painted pixels vote.",
        low=1,
        high=50,
        when={"classifier": ("knn",), "cross_validate": (False,)},
    )
    svm_c: float = setting(
        10.0,
        "Penalty C",
        "Higher values follow the strokes more closely, mistakes included.",
        low=0.01,
        high=1000,
        log=True,
        when={"classifier": ("svm",), "cross_validate": (False,)},
    )
    svm_sigma: float = setting(
        1.5,
        "Kernel width σ",
        "How far a painted pixel's influence reaches, in standard deviations of colour.",
        low=0.05,
        high=20,
        log=True,
        when={"classifier": ("svm",), "cross_validate": (False,)},
    )
    seed: int = setting(0, "Random seed", "The same seed always gives the same result.", low=0, high=9999)


class MarkerSettings(Stage):
    title = "Markers"

    markers: Literal["adaptive", "erosion"] = setting(
        "adaptive",
        "Markers",
        "Which classified pixels are trusted. The watershed decides the rest.",
        choices={"adaptive": "Where confident", "erosion": "By erosion"},
    )
    marker_confidence: float = setting(
        0.6,
        "Confidence",
        "Pixels less certain than this are left to the watershed.",
        low=0.34,
        high=0.99,
        when={"markers": ("adaptive",)},
    )
    background_erosions: int = setting(
        1,
        "Background erosions",
        "Pixels peeled off the border of the background.",
        low=0,
        high=20,
        when={"markers": ("erosion",)},
    )
    cytoplasm_erosions: int = setting(
        1,
        "Cytoplasm erosions",
        "Pixels peeled off the border of the cytoplasm.",
        low=0,
        high=20,
        when={"markers": ("erosion",)},
    )
    nucleus_erosions: int = setting(
        1,
        "Nucleus erosions",
        "Pixels peeled off the border of the nuclei.",
        low=0,
        high=20,
        when={"markers": ("erosion",)},
    )


class WatershedSettings(Stage):
    title = "Watershed"

    watershed_alpha: float = setting(
        0.5, "Edge weight α", "0 grows markers by likeness of colour, and 1 by edges alone.", low=0, high=1
    )


class ObjectSettings(Stage):
    title = "Cells"

    split_nuclei: float = setting(
        0.5,
        "Split touching nuclei",
        "0 never splits. Higher values split at shallower waists.",
        low=0,
        high=1,
    )


SEGMENTATION_STAGES: tuple[type[Stage], ...] = (
    SimplifySettings,
    FeatureSettings,
    ClassifierSettings,
    MarkerSettings,
    WatershedSettings,
    ObjectSettings,
)

PAPER_SEGMENTATION: dict[str, Any] = {
    "pde_iterations": 5,
    "classifier": "svm",
    "color_space": "YCh1Ch2",
    "markers": "erosion",
}


class SegmentationSettings(
    ObjectSettings, WatershedSettings, MarkerSettings, ClassifierSettings, FeatureSettings, SimplifySettings
):
    """Every stage's settings. Bases are listed last first, which puts the fields in pipeline order."""
