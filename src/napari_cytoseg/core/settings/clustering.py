"""The parameters of colour clustering, stage by stage."""

from typing import Any, Literal

from napari_cytoseg.core.settings.fields import Stage, setting

MOST_CLUSTERS = 12


class ScopeSettings(Stage):
    title = "Scope"

    scope: Literal["image", "lesion"] = setting(
        "image",
        "Look at",
        "Healthy skin can swamp a lesion's colours. Clustering inside its border avoids that.",
        choices={"image": "The whole image", "lesion": "Inside the lesion"},
    )


class FilterSettings(Stage):
    title = "Filter"

    filter: Literal["median", "gaussian", "morphology", "none"] = setting(
        "median",
        "Filter",
        "Removes hair, grain and other small structures before colours are counted.",
        choices={
            "median": "Median",
            "gaussian": "Gaussian",
            "morphology": "Opening, then closing",
            "none": "None",
        },
    )
    median_size: int = setting(
        9,
        "Window",
        "The window's width in pixels for a 450×450 image. It grows and shrinks with the image.",
        low=1,
        high=31,
        when={"filter": ("median",)},
    )
    gaussian_sigma: float = setting(
        2.0,
        "Blur σ",
        "The blur's radius in pixels.",
        low=0.3,
        high=20,
        log=True,
        when={"filter": ("gaussian",)},
    )
    filter_opening: int = setting(
        11,
        "Opening disc",
        "Light details narrower than this, in pixels, are removed.",
        low=1,
        high=41,
        when={"filter": ("morphology",)},
    )
    filter_closing: int = setting(
        7,
        "Closing disc",
        "Dark details narrower than this, in pixels, are removed. Make it wider than a hair.",
        low=1,
        high=41,
        when={"filter": ("morphology",)},
    )


class PlaneSettings(Stage):
    title = "Colour plane"

    color_plane: Literal["KL", "IS", "LAB", "LUV"] = setting(
        "KL",
        "Plane",
        "The two numbers that describe a pixel's colour. Karhunen-Loève picks the two that vary most.",
        choices={
            "KL": "Karhunen-Loève",
            "IS": "Intensity, saturation",
            "LAB": "LAB lightness, chroma",
            "LUV": "LUV lightness, chroma",
        },
    )


class HistogramSettings(Stage):
    title = "Histogram"

    histogram_closing: int = setting(
        21, "Closing disc", "Peaks closer than about this many bins merge into one.", low=1, high=61
    )
    histogram_opening: int = setting(
        10, "Opening disc", "Peaks narrower than this many bins are levelled.", low=1, high=41
    )
    histogram_blur: float = setting(
        2.0,
        "Blur",
        "Spreads each colour over this many bins first, so that a very even colour survives the opening.",
        low=0,
        high=8,
    )
    peak_share: float = setting(
        0.5,
        "Smallest peak (%)",
        "A peak with a smaller share of the pixels gets no cluster of its own.",
        low=0.01,
        high=20,
        log=True,
    )


class CMeansSettings(Stage):
    title = "Fuzzy c-means"

    clusters: int = setting(
        0,
        "Clusters",
        "How many colours to find. 0 takes one for each peak.",
        low=0,
        high=MOST_CLUSTERS,
    )
    fuzziness: float = setting(
        2.0, "Fuzziness m", "Higher values share a pixel more evenly among the clusters.", low=1.1, high=5
    )
    norm: Literal["euclidean", "diagonal", "mahalanobis"] = setting(
        "euclidean",
        "Norm",
        "How colours are compared. Diagonal and Mahalanobis give the plane's weaker axis an equal say.",
        choices={"euclidean": "Euclidean", "diagonal": "Diagonal", "mahalanobis": "Mahalanobis"},
    )
    fixed_centres: bool = setting(
        False, "Keep centres fixed", "Leave the centres where they start, and give each pixel the nearest."
    )
    cmeans_tolerance: float = setting(
        0.01,
        "Tolerance",
        "Stop once no centre moves by more than this many grey levels.",
        low=0.0001,
        high=5,
        log=True,
        when={"fixed_centres": (False,)},
    )
    cmeans_iterations: int = setting(
        300,
        "Iteration limit",
        "Stop after this many steps, and say so, even if the centres still move.",
        low=1,
        high=2000,
        log=True,
        when={"fixed_centres": (False,)},
    )


class CleaningSettings(Stage):
    title = "Clean regions"

    region_smoothing: int = setting(
        5,
        "Smoothing disc",
        "Bays and spurs narrower than this, in pixels, are smoothed away.",
        low=1,
        high=31,
    )
    smallest_region: float = setting(
        0.02,
        "Smallest piece (%)",
        "A piece with a smaller share of the pixels joins its neighbour.",
        low=0,
        high=2,
    )


CLUSTERING_STAGES: tuple[type[Stage], ...] = (
    ScopeSettings,
    FilterSettings,
    PlaneSettings,
    HistogramSettings,
    CMeansSettings,
    CleaningSettings,
)

# The paper's filter, plane and discs are already the defaults.
PAPER_CLUSTERING: dict[str, Any] = {"histogram_blur": 0.0}


class ClusteringSettings(
    CleaningSettings, CMeansSettings, HistogramSettings, PlaneSettings, FilterSettings, ScopeSettings
):
    """Every stage's settings. Bases are listed last first, which puts the fields in pipeline order."""
