"""Colour clustering with no strokes: filter, plane, histogram, peaks, fuzzy c-means, cleaning."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from napari_cytoseg.clustering import cmeans, filters
from napari_cytoseg.clustering.color_planes import color_plane
from napari_cytoseg.clustering.histogram import Histogram, count_colors, find_peaks, smooth_counts
from napari_cytoseg.clustering.lesion import find_lesion
from napari_cytoseg.clustering.region_cleaning import absorb_small_pieces, smooth_borders
from napari_cytoseg.clustering.region_tables import count_lesion_colors, measure_lesion, measure_regions
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.cache import NO_CACHE, StageCache, Value, fingerprint
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.inputs import checked_pixel_size
from napari_cytoseg.core.progress import report
from napari_cytoseg.core.settings import Settings
from napari_cytoseg.core.settings.clustering import (
    MOST_CLUSTERS,
    CleaningSettings,
    CMeansSettings,
    FilterSettings,
    HistogramSettings,
    PlaneSettings,
    ScopeSettings,
)
from napari_cytoseg.core.threads import once
from napari_cytoseg.imaging.pixels import as_rgb8


@dataclass(frozen=True, eq=False)
class Clustering:
    """What `cluster` found. Clusters are numbered from 1, the lightest first; 0 is outside the scope."""

    image: np.ndarray = field(repr=False)
    settings: Settings = field(repr=False)
    pixel_size: float | None
    filtered: np.ndarray = field(repr=False)
    plane: np.ndarray = field(repr=False)  # (2, H, W)
    histogram: Histogram = field(repr=False)
    smoothed_counts: np.ndarray = field(repr=False)
    starts: np.ndarray  # (clusters, 2): where each centre began, which is at a peak unless the user chose
    partition: cmeans.Partition
    clusters: np.ndarray = field(repr=False)  # each pixel's cluster
    regions: np.ndarray = field(repr=False)  # the same after cleaning
    _cache: StageCache = field(repr=False)
    _image_key: Hashable = field(repr=False)

    @property
    def centres(self) -> np.ndarray:
        """(clusters, 2), in the plane."""
        return self.partition.centres

    @property
    def converged(self) -> bool:
        return self.partition.converged

    @property
    def warnings(self) -> list[str]:
        """What the user should know about this result, a sentence each."""
        if not len(self.centres):
            return ["No lesion was found, so there is nothing to cluster."]
        notes = []
        if not self.converged:
            notes.append(
                f"Fuzzy c-means had not converged at its limit of {self.partition.iterations} iterations."
            )
        if (count := len(self.centres)) < self.settings.clusters:
            notes.append(
                f"The colours make only {count} cluster{'s' * (count > 1)}, not {self.settings.clusters}."
            )
        return notes

    @once
    def memberships(self) -> np.ndarray:
        """(H, W, clusters) float32. They sum to 1, except outside the scope, where they are 0."""
        if not len(self.centres):
            return np.zeros((*self.clusters.shape, 0), np.float32)
        shares = self.partition.memberships(self.plane.reshape(2, -1)).reshape(-1, *self.clusters.shape)
        if self.settings.scope == "lesion":
            shares *= self.lesion
        return np.moveaxis(shares, 0, -1)

    @once
    def lesion(self) -> np.ndarray:
        """(H, W) bool, all False where there is none."""
        return _lesion(self.image, self._image_key, self._cache)

    @once
    def table(self) -> "pd.DataFrame":
        """A row for each cluster's region: its area, share and mean colour."""
        return measure_regions(self.image, self.regions, self.pixel_size)

    @property
    def full_table(self) -> "pd.DataFrame":
        """`table`, with whether c-means converged and the lesion's measures repeated in every row."""
        lesion = {f"lesion_{name}": value for name, value in self.lesion_measures.items()}
        return self.table.assign(converged=self.converged, **lesion)

    @once
    def lesion_measures(self) -> dict[str, float]:
        """The lesion's area, diameter and number of colours, all 0 where there is no lesion."""
        if not self.lesion.any():
            return measure_lesion(self.lesion, self.pixel_size) | {"colors": 0}
        inside = self
        if self.settings.scope != "lesion":
            # A number of clusters that was fixed for the whole image says nothing about the lesion.
            settings = self.settings.replace(scope="lesion", clusters=0)
            inside = cluster(self.image, settings, cache=self._cache)
        return measure_lesion(self.lesion, self.pixel_size) | {"colors": count_lesion_colors(inside.regions)}


def _lesion(image: np.ndarray, image_key: Hashable, cache: StageCache) -> np.ndarray:
    report("Finding the lesion")
    return cache.get(("lesion", image_key), lambda: find_lesion(image))


def _filter(image: np.ndarray, settings: Settings) -> np.ndarray:
    match settings.filter:
        case "median":
            return filters.scaled_median(image, settings.median_size)
        case "gaussian":
            return cv2.GaussianBlur(image, (0, 0), settings.gaussian_sigma)
        case "morphology":
            return filters.closed(filters.opened(image, settings.filter_opening), settings.filter_closing)
    return image.copy()


def _peaks(histogram: Histogram, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    smoothed = smooth_counts(
        histogram.counts, settings.histogram_closing, settings.histogram_opening, settings.histogram_blur
    )
    return smoothed, find_peaks(histogram, smoothed, settings.peak_share / 100)


def _fit(histogram: Histogram, starts: np.ndarray, settings: Settings) -> cmeans.Partition:
    samples, weights = histogram.points, histogram.weights
    norm = cmeans.norm_matrix(settings.norm, samples, weights)
    if settings.fixed_centres:
        return cmeans.Partition(starts, norm, settings.fuzziness)
    limits = settings.cmeans_tolerance, settings.cmeans_iterations
    return cmeans.fuzzy_cmeans(samples, weights, starts, norm, settings.fuzziness, *limits)


def _starts(histogram: Histogram, peaks: np.ndarray, number: int) -> np.ndarray:
    if not number:
        return peaks[:MOST_CLUSTERS]
    return cmeans.with_more_centres(histogram.points, histogram.weights, peaks[:number], number)


def _checked_centres(centres: np.ndarray) -> np.ndarray:
    centres = np.array(centres, np.float64)
    if centres.shape[1:] != (2,) or not 1 <= len(centres) <= MOST_CLUSTERS or not (abs(centres) < 1e4).all():
        raise CytosegError(
            f"The centres must be 1 to {MOST_CLUSTERS} points of the colour plane, two numbers each."
        )
    return np.unique(centres, axis=0)


def cluster(
    image: np.ndarray,
    settings: Settings | None = None,
    *,
    pixel_size: float | None = None,
    centres: np.ndarray | None = None,
    cache: StageCache = NO_CACHE,
) -> Clustering:
    """Find an image's regions of even colour, and a lesion's border, with no strokes.

    Parameters
    ----------
    image : (H, W, 3) ndarray
    settings : Settings, optional
    pixel_size : float, optional
        In µm, for the table.
    centres : (N, 2) ndarray, optional
        Points of the colour plane, in place of the histogram's peaks and any fixed number of clusters.
    cache : StageCache, optional
        With one, a changed setting reruns only what follows it.

    Returns
    -------
    found : Clustering

    References
    ----------
    .. [1] Ph. Schmid and S. Fischer, "Colour segmentation for the analysis of pigmented skin lesions", 1997.
    """
    # The table and the lesion are made later, when the caller's array may hold another picture.
    image, chosen = as_rgb8(image).copy(), settings or Settings()
    pixel_size = None if pixel_size is None else checked_pixel_size(pixel_size)
    given = None if centres is None else _checked_centres(centres)
    if given is not None:
        chosen = chosen.replace(clusters=0)
    if cache is NO_CACHE:
        # The lesion's colours are counted later, from the same border and filtered image.
        cache = StageCache()
    key = image_key = fingerprint(image)
    lesion = _lesion(image, key, cache) if chosen.scope == "lesion" else None
    # With no lesion there are no clusters, but the image's own plane and histogram are still shown.
    inside = lesion if lesion is not None and lesion.any() else None

    def stage(name: str, reads: Hashable, compute: Callable[[], Value]) -> Value:
        """Run the next stage, whose key is everything that it and the stages before it read."""
        nonlocal key
        key = (key, name, reads)
        report(name)
        return cache.get(key, compute)

    def partition_pixels() -> tuple[np.ndarray, cmeans.Partition, np.ndarray]:
        if lesion is not None and inside is None:
            nowhere = np.empty((0, 2))
            return nowhere, cmeans.Partition(nowhere, np.eye(2), chosen.fuzziness), lesion.astype(np.uint8)
        starts = _starts(histogram, peaks, chosen.clusters) if given is None else given
        fitted = _fit(histogram, starts, chosen)
        order = np.argsort(-fitted.centres[:, 0], kind="stable")
        fitted = replace(fitted, centres=fitted.centres[order])
        labels = fitted.labels(plane.reshape(2, -1)).reshape(image.shape[:2])
        return starts[order], fitted, labels if inside is None else labels * inside

    def clean() -> np.ndarray:
        least_area = chosen.smallest_region / 100 * histogram.weights.sum()
        return absorb_small_pieces(smooth_borders(clusters, chosen.region_smoothing), least_area)

    filtered = stage("Filtering", chosen.key(FilterSettings), lambda: _filter(image, chosen))
    plane = stage(
        "Projecting colours",
        chosen.key(ScopeSettings, PlaneSettings),
        lambda: color_plane(filtered, chosen.color_plane, inside),
    )
    histogram = stage(
        "Counting colours",
        (),
        lambda: count_colors(
            plane.reshape(2, -1) if inside is None else np.stack([p[inside] for p in plane])
        ),
    )
    smoothed, peaks = stage("Finding peaks", chosen.key(HistogramSettings), lambda: _peaks(histogram, chosen))
    reads = chosen.key(CMeansSettings), fingerprint(given)
    starts, partition, clusters = stage("Clustering colours", reads, partition_pixels)
    regions = stage("Cleaning regions", chosen.key(CleaningSettings), clean)
    return Clustering(
        image=image,
        settings=chosen,
        pixel_size=pixel_size,
        filtered=filtered,
        plane=plane,
        histogram=histogram,
        smoothed_counts=smoothed,
        starts=starts,
        partition=partition,
        clusters=clusters,
        regions=regions,
        _cache=cache,
        _image_key=image_key,
    )
