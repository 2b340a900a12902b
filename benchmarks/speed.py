"""The figures of docs/speed.md: `python benchmarks/speed.py DATA [STUDY ...]`, on an idle machine."""

import contextlib
import importlib.util
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np
import psutil
from labelled import read_set
from peers import convpaint_gaussian, skimage_forest
from studies import row, run_studies
from timing import FIELD, mosaic, seconds

import napari_cytoseg as cytoseg
from napari_cytoseg.core.progress import report, watching
from napari_cytoseg.core.settings.segmentation import ColorSpace
from napari_cytoseg.formats.images import write_image

SIZES = [(300, 300), FIELD, (2048, 2048), (4000, 6000)]
SETS = ["blood-smear", "tissue-nuclei", "pap-fields"]
# Beyond this the peer needs over 10 GB.
PEERS_LARGEST = 2048**2
# What each stage reads and writes, for a pixel of the image and for one of the working grid.
STAGE_BYTES = {
    "Segmenting": (3, 44),
    "Outlining nuclei": (0, 28),
    "Outlining cells": (0, 28),
    "Growing markers": (0, 26),
    "Numbering": (9, 10),
}
COMMANDS = [
    "train image.tif --labels image_mask.tif -o model.cytoseg",
    "segment unseen.tif --model model.cytoseg -o cells",
    "slide unseen.tif --model model.cytoseg -o slide",
    "cluster unseen.tif -o clusters",
    "evaluate cells --truth cells/unseen_classes.png -o scores",
    "measure unseen.tif --cells cells/unseen_cells.tif --nuclei cells/unseen_nuclei.tif -o measured",
    "export unseen.tif --cells cells/unseen_cells.tif --nuclei cells/unseen_nuclei.tif -o set",
    "compare image.tif --labels image_mask.tif -o comparison",
]


def size_of(shape: tuple[int, int]) -> str:
    return f"{shape[1]}×{shape[0]}"


def fields(folder: Path, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A mosaic, strokes in its first 752×574 pixels, and a mosaic of other images."""
    cases = read_set(folder)
    cases = [case for case in cases if case.truth.shape == cases[0].truth.shape]
    images, strokes = [case.image for case in cases], mosaic([case.strokes for case in cases], shape)
    strokes[FIELD[0] :], strokes[:, FIELD[1] :] = 0, 0
    return mosaic(images, shape), strokes, mosaic(images, shape, len(images) // 2)


def segment(model: cytoseg.Model, image: np.ndarray) -> cytoseg.Result:
    result = model.segment(image)
    report("Numbering")
    assert result.classes.shape == result.nuclei.shape == result.cells.shape
    return result


def milliseconds(value: float, peer: float | None = None) -> str:
    return f"{value * 1e3:,.0f}" + (f" ({peer / value:.0f}×)" if peer else "")


def api(data: Path) -> None:
    row("ms", ["size", "train", "segment", "ns a pixel", "table", "evaluate", "cluster"])
    for name in SETS:
        for shape in SIZES:
            image, strokes, unseen = fields(data / name, shape)
            model = cytoseg.train([image], [strokes])
            results, peer = [segment(model, unseen) for _ in range(2)], [None, None]
            _ = results[0].table, cytoseg.cluster(unseen[:99, :99])  # to load their kernels
            if strokes.size <= PEERS_LARGEST:
                start = time.perf_counter()
                theirs = skimage_forest(image, strokes)
                peer = [time.perf_counter() - start, seconds(partial(theirs, unseen))]
            rounds = 5 if strokes.size < PEERS_LARGEST else 3
            training = seconds(partial(cytoseg.train, [image], [strokes]), rounds)
            segmenting = seconds(partial(segment, model, unseen), rounds)
            others = (
                partial(getattr, results[1], "table"),
                partial(cytoseg.evaluate, results[1].classes, results[1].classified),
                partial(cytoseg.cluster, unseen),
            )
            times = [milliseconds(training, peer[0]), milliseconds(segmenting, peer[1])]
            rest = [milliseconds(seconds(work)) for work in others]
            row(name, [size_of(shape), *times, round(segmenting / strokes.size * 1e9), *rest])


def pairs(data: Path) -> None:
    """The slowest colour space of each classifier, at 752×574."""
    image, strokes, unseen = fields(data / SETS[0], FIELD)
    peer = seconds(partial(skimage_forest(image, strokes), unseen), 3)
    row("ms", ["network", "bayes", "knn", "svm"])
    for preset in ("default", "paper"):
        slowest = []
        for classifier in ("network", "bayes", "knn", "svm"):
            base = cytoseg.Settings.preset(preset).replace(classifier=classifier)
            models = [
                cytoseg.train([image], [strokes], base.replace(color_space=s)) for s in get_args(ColorSpace)
            ]
            slowest.append(max(seconds(partial(segment, model, unseen), 3) for model in models))
        row(preset, [milliseconds(value, peer) for value in slowest])


def steps_of(model: cytoseg.Model, image: np.ndarray) -> list[tuple[str, float]]:
    marks = {}
    with watching(lambda step, _: marks.setdefault(step, time.perf_counter())):
        segment(model, image)
        report("")
    return list(marks.items())


def one_pass(size: float) -> float:
    """The time to read half this many bytes and write the other half."""
    source = np.ones(int(size / 2), np.uint8)
    return seconds(partial(np.copyto, source.copy(), source), 9)


def stages(data: Path) -> None:
    """At 752×574, each beside one pass over what it reads and writes."""
    for name in SETS:
        image, strokes, unseen = fields(data / name, FIELD)
        model = cytoseg.train([image], [strokes])
        rounds = [steps_of(model, unseen) for _ in range(12)]
        times = np.median([np.diff([moment for _, moment in marks]) for marks in rounds[1:]], axis=0)
        cells = []
        for (step, _), value in zip(rounds[0], times, strict=False):
            of_image, of_grid = STAGE_BYTES[step]
            floor = one_pass(strokes.size * (of_image + of_grid / model.tiling().factor ** 2))
            cells.append(f"{step} {value * 1e3:.1f} ({floor * 1e3:.2f})")
        row(name, cells)


def convpaint(data: Path) -> None:
    """Beside the fastest peer, where it is installed."""
    if not importlib.util.find_spec("napari_convpaint"):
        row("skipped", ["napari-convpaint is not installed"])
        return
    row("ms", ["size", "train", "segment"])
    for name, shape in itertools.product(SETS, SIZES[1:3]):
        image, strokes, unseen = fields(data / name, shape)
        model, theirs = cytoseg.train([image], [strokes]), convpaint_gaussian(image, strokes)
        works = (
            (partial(cytoseg.train, [image], [strokes]), partial(convpaint_gaussian, image, strokes)),
            (partial(segment, model, unseen), partial(theirs, unseen)),
        )
        row(name, [size_of(shape), *(milliseconds(seconds(own, 5), seconds(peer, 3)) for own, peer in works)])


def run(folder: Path, words: str, **environment: str) -> tuple[float, int]:
    """Seconds and peak megabytes."""
    start, peak = time.perf_counter(), 0
    command = [Path(sys.executable).with_name("cytoseg"), *words.split()]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen(command, cwd=folder, env=os.environ | environment, **quiet)
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.005)
    assert process.returncode == 0, command
    return time.perf_counter() - start, peak >> 20


@contextlib.contextmanager
def files_of(folder: Path, shape: tuple[int, int]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as temporary:
        for stem, array in zip(("image", "image_mask", "unseen"), fields(folder, shape), strict=True):
            write_image(Path(temporary, f"{stem}.tif"), array)
        yield Path(temporary)


def commands(data: Path) -> None:
    """Whole runs, with starting Python and writing the files."""
    row("--help", [f"{run(data, '--help')[0]:.1f} s"])
    row("", ["size", *(words.split()[0] for words in COMMANDS)])
    for name, shape in itertools.product(SETS[::2], SIZES):
        with files_of(data / name, shape) as folder:
            row(
                name, [size_of(shape), *("{:.1f} s, {} MB".format(*run(folder, words)) for words in COMMANDS)]
            )


def first_run(data: Path) -> None:
    """`train` and then `segment` at 752×574, with nothing compiled yet and then again."""
    row("s", ["first", "later", "ratio"])
    for name in SETS:
        with files_of(data / name, FIELD) as folder:
            empty = {"NUMBA_CACHE_DIR": str(folder / "compiled")}
            first, *later = (
                sum(run(folder, f"{words} --overwrite", **empty)[0] for words in COMMANDS[:2])
                for _ in range(4)
            )
            row(name, [f"{value:.1f}" for value in (first, np.median(later), first / np.median(later))])


if __name__ == "__main__":
    run_studies(__doc__, api, pairs, stages, convpaint, commands, first_run)
