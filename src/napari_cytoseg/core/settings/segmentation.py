"""The parameters of stroke-trained segmentation, stage by stage."""

from typing import Any, Literal

from napari_cytoseg.core.settings.fields import Stage, setting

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
    features: Literal["context", "color"] = setting(
        "context",
        "Learn from",
        "Colour alone, as in the paper, or also the texture and the colours around each pixel.",
        choices={"context": "Colour and context (recommended)", "color": "Colour alone"},
    )
    match_stain: bool = setting(
        True,
        "Allow for other stains",
        "Even out the light and the stain's strength, and leave out what is not specimen.",
    )
    shapes: bool = setting(
        True, "Use shapes", "Outline whole nuclei and cells, and drop what is unlike the painted ones."
    )


class ClassifierSettings(Stage):
    title = "Classify"

    classifier: Literal["network", "bayes", "knn", "svm"] = setting(
        "network",
        "Classifier",
        "The method that learns the classes from your strokes.",
        choices={
            "network": "Network (recommended)",
            "bayes": "Bayes",
            "knn": "Nearest neighbours (kNN)",
            "svm": "Support vectors (SVM)",
        },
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


class ShapeSettings(Stage):
    title = "Shapes"

    nucleus_strictness: float = setting(
        0.0,
        "Strictness",
        "Higher values keep only nuclei that are much like the painted ones. Lower values find more.",
        low=-5,
        high=5,
        when={"shapes": (True,)},
    )


class MarkerSettings(Stage):
    title = "Markers"

    markers: Literal["adaptive", "erosion"] = setting(
        "adaptive",
        "Markers",
        "Which classified pixels are trusted. The watershed decides the rest.",
        choices={"adaptive": "Where confident", "erosion": "By erosion"},
    )
    marker_confidence: float = setting(
        0.7,
        "Confidence",
        "Pixels less certain than this are left to the watershed.",
        low=0.5,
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
    region_means: Literal["local", "whole"] = setting(
        "local",
        "Compare colours with",
        "The marker's colour nearby, or its mean over the whole image, as in the paper.",
        choices={"local": "The marker nearby (recommended)", "whole": "The whole marker"},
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
    join_lobes: bool = setting(
        True, "Join lobes", "Nuclei that lie close together in one rounded cytoplasm belong to one cell."
    )
    keep_lone_cytoplasm: bool = setting(
        False, "Keep cytoplasm with no nucleus", "Otherwise it becomes background, and shows as Removed."
    )


SEGMENTATION_STAGES: tuple[type[Stage], ...] = (
    SimplifySettings,
    FeatureSettings,
    ClassifierSettings,
    ShapeSettings,
    MarkerSettings,
    WatershedSettings,
    ObjectSettings,
)

TRAINED_STAGES = SEGMENTATION_STAGES[:3]
"""Changing one of these needs a new model."""

PAPER_SEGMENTATION: dict[str, Any] = {
    "pde_iterations": 12,
    "classifier": "svm",
    "color_space": "YCh1Ch2",
    "features": "color",
    "match_stain": False,
    "shapes": False,
    "markers": "erosion",
    "background_erosions": 0,
    "cytoplasm_erosions": 0,
    "nucleus_erosions": 3,
    "watershed_alpha": 0.8,
    "region_means": "whole",
    "keep_lone_cytoplasm": True,
}


class SegmentationSettings(
    ObjectSettings,
    WatershedSettings,
    MarkerSettings,
    ShapeSettings,
    ClassifierSettings,
    FeatureSettings,
    SimplifySettings,
):
    """Every stage's settings. Bases are listed last first, which puts the fields in pipeline order."""
