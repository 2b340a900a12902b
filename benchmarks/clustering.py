"""Clustering, for docs/accuracy.md and speed.md. Run `python benchmarks/clustering.py --help`."""

import sys
import time
from collections.abc import Callable
from itertools import count, product
from pathlib import Path

import cv2
import numpy as np
import typer
from peers import skimage_forest
from timing import seconds

import napari_cytoseg as cytoseg
from napari_cytoseg.clustering.cmeans import Partition, fuzzy_cmeans
from napari_cytoseg.clustering.histogram import count_colors
from napari_cytoseg.clustering.lesion import find_lesion
from napari_cytoseg.clustering.pipeline import Clustering
from napari_cytoseg.core.cache import StageCache
from napari_cytoseg.samples.papanicolaou import papanicolaou_field

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from color_scenes import PRIMARIES, SKIN_TONES, agreement, patchwork
from dermoscopy import ARTEFACTS, dice

app = typer.Typer(add_completion=False)


def milliseconds(work: Callable[[], object], rounds: int = 7) -> float:
    """The median time, after one run to warm up."""
    work()
    return 1000 * seconds(work, rounds)


def compare_cmeans(found: Clustering) -> None:
    """Both start from the same centres, take the same steps, and end with each pixel's memberships."""
    import skfuzzy

    samples, starts = found.plane.reshape(2, -1), found.starts

    def ours() -> tuple[Partition, np.ndarray, np.ndarray]:
        histogram = count_colors(samples)
        fitted = fuzzy_cmeans(histogram.points, histogram.weights, starts, np.eye(2), 2, 0.01, 300)
        return fitted, fitted.memberships(samples), fitted.labels(samples)

    fitted, _, labels = ours()
    first, start = Partition(starts, np.eye(2), 2).memberships(samples), time.perf_counter()
    centres, memberships, *_ = skfuzzy.cmeans(samples, len(starts), 2, 0, fitted.iterations, init=first)
    theirs, own = 1000 * (time.perf_counter() - start), milliseconds(ours)
    print(
        f"c-means, {len(starts)} clusters, {fitted.iterations} steps: {own:.1f} ms, "
        f"scikit-fuzzy {theirs:.0f} ms, "
        f"{theirs / own:.0f}x; centres within {np.abs(centres - fitted.centres).max():.3f}, "
        f"{np.mean(labels == memberships.argmax(axis=0) + 1):.3%} of labels equal"
    )


def trainable_segmentation_time(image: np.ndarray, strokes: np.ndarray) -> float:
    segment = skimage_forest(image, strokes)
    return milliseconds(lambda: segment(image), rounds=2)


@app.command()
def speed(picture: Path | None = None) -> None:
    """Time the sample, or this picture, at 752×574 beside scikit-fuzzy and scikit-image, then larger."""
    field = papanicolaou_field()
    image = field.image if picture is None else cv2.resize(cytoseg.read_image(picture), (752, 574))
    compare_cmeans(cytoseg.cluster(image))
    peer = trainable_segmentation_time(field.image, field.strokes)
    print(f"scikit-image segments in {peer:.0f} ms")
    for name in ("regions", "lesion"):
        own = milliseconds(lambda name=name: getattr(cytoseg.cluster(image), name))
        print(f"cluster(image).{name}: {own:.0f} ms, 1/{peer / own:.1f} of that")
    cache, steps = StageCache(), count(15)

    def slide() -> None:
        cytoseg.cluster(image, cytoseg.Settings(histogram_closing=next(steps)), cache=cache)

    print(f"a histogram slider: {milliseconds(slide):.0f} ms")
    for size in ((2048, 2048), (6000, 4000)):
        large = cv2.resize(image, size)
        print(f"{size}, with the lesion: {milliseconds(lambda a=large: cytoseg.cluster(a).lesion, 1):.0f} ms")


def random_palette(rng: np.random.Generator) -> np.ndarray:
    while True:
        colors = rng.uniform(20, 235, (6, 3))
        if np.linalg.norm(colors[:, None] - colors, axis=2)[np.triu_indices(6, 1)].min() > 60:
            return colors


@app.command()
def colours() -> None:
    """How often the number of known colours, and 99% of their pixels, are found."""
    for name, palette in {"skin tones": SKIN_TONES, "primaries": PRIMARIES, "random": None}.items():
        right = []
        for number, noise, seed in product(range(2, 7), (5, 10, 20), range(10)):
            rng = np.random.default_rng([number, noise, seed])
            colors = random_palette(rng) if palette is None else rng.permutation(palette)
            image, truth = patchwork(colors[:number], rng, noise, (240, 320))
            found = cytoseg.cluster(image)
            right.append(len(found.centres) == number and agreement(found.regions, truth) >= 0.99)
        print(f"{name}: {sum(right)} of {len(right)}")


@app.command()
def lesions(folder: Path) -> None:
    """Mean Dice on FOLDER/images against FOLDER/truth, plain and under synthetic artefacts."""
    scores: dict[str, list[float]] = {}
    pairs = zip(*(sorted((folder / part).iterdir()) for part in ("images", "truth")), strict=True)
    for index, paths in enumerate(pairs):
        image, mask = map(cytoseg.read_image, paths)
        scores.setdefault("plain", []).append(dice(find_lesion(image), mask[..., 0] > 0))
        size = 480, round(480 * image.shape[0] / image.shape[1])
        image, mask = (cv2.resize(a, size, interpolation=cv2.INTER_AREA) for a in (image, mask))
        for artefact in ARTEFACTS:
            changed, truth = artefact(image, mask[..., 0] > 127, np.random.default_rng(index))
            scores.setdefault(artefact.__name__, []).append(dice(find_lesion(changed), truth))
    for name, values in scores.items():
        halves = f"even {np.mean(values[::2]):.3f}  odd {np.mean(values[1::2]):.3f}"
        print(f"{name:22} all {np.mean(values):.3f}  {halves}  worst {min(values):.2f}")


if __name__ == "__main__":
    app()
