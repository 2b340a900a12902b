"""Review and tuning, for docs/accuracy.md and speed.md. Run `python benchmarks/review.py --help`.

A SET is a folder with `images`, `truth` and `strokes`, paired by name.
"""

import math
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import typer
from labelled import read_set
from peers import skimage_forest
from timing import FIELD, mosaic, seconds

import napari_cytoseg as cytoseg
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.imaging.labels import connected
from napari_cytoseg.review.reports.studies import comparison_tables
from napari_cytoseg.review.reports.tables import grid_of, ranked_spaces
from napari_cytoseg.review.scoring.names import PAPER_SCORES
from napari_cytoseg.review.scoring.scores import mean_scores
from napari_cytoseg.review.studies import compare as study
from napari_cytoseg.review.studies.specimens import Specimen, divide
from napari_cytoseg.review.studies.trials import CrossValidator
from napari_cytoseg.review.studies.tune import Tuner
from napari_cytoseg.samples.papanicolaou import papanicolaou_field

sys.path.append(str(Path(__file__).parents[1] / "tests"))

app = typer.Typer(add_completion=False)
PAPER = cytoseg.Settings.preset("paper")


def parts_of(folder: Path) -> list[list[np.ndarray]]:
    return [[getattr(case, part) for case in read_set(folder)] for part in ("image", "truth", "strokes")]


def as_specimens(
    images: list[np.ndarray], truths: list[np.ndarray], labels: list[np.ndarray]
) -> list[Specimen]:
    def specimen(name: int, image: np.ndarray, truth: np.ndarray, taught: np.ndarray) -> Specimen:
        return Specimen(str(name), lambda: image, lambda: taught, lambda: Cells.from_classes(truth))

    return list(map(specimen, range(len(images)), images, truths, labels))


def mosaics(tiles: list[np.ndarray]) -> list[np.ndarray]:
    """Eight fields of 752×574, each of other tiles, which must be equal in size."""
    each = math.prod(math.ceil(side / tile) for side, tile in zip(FIELD, tiles[0].shape, strict=False))
    return [mosaic(tiles, FIELD, each * index) for index in range(8)]


@app.command()
def compare(folder: Path) -> None:
    """Time the 33 trials on eight mosaics of a SET, and 8 trials of scikit-image's trainable segmentation."""
    images, truths, strokes = map(mosaics, parts_of(folder))

    def peer() -> None:
        """It learns from strokes, which is far quicker for it than the full truth, and is not scored."""
        segment = skimage_forest(np.vstack(images[:4]), np.vstack(strokes[:4]))
        for image in images[4:]:
            segment(image)

    trials = [candidate for candidate in study.candidates(pde=[True]) if candidate.scheme == "paper"]
    split = divide(as_specimens(images, truths, truths))
    list(study.compare(CrossValidator(split), trials[:3]))  # Compiling.
    ours = seconds(lambda: list(study.compare(CrossValidator(split), trials)))
    theirs = seconds(lambda: [peer() for _ in range(8)])
    print(f"{len(trials)} trials, scored: {ours:.1f} s. scikit-image, 8 trials: {theirs:.1f} s.")


@app.command()
def tune(folders: list[Path], budget: float = 120, from_strokes: bool = False, seed: int = 0) -> None:
    """Tune the paper preset on every second image of each SET, and score it on the others."""
    for folder in folders:
        images, truths, strokes = parts_of(folder)
        labels = strokes if from_strokes else truths
        split = divide(as_specimens(images[::2], truths[::2], labels[::2]), for_search=True)
        tuner, start = Tuner(CrossValidator(split), PAPER.replace(seed=seed)), time.perf_counter()
        list(tuner.search(budget))
        verdict, spent, errors = tuner.conclude(), time.perf_counter() - start, []
        for settings in (tuner.start, verdict.settings):
            model = cytoseg.train(images[::2], labels[::2], settings)
            unseen = zip(images[1::2], truths[1::2], strict=True)
            errors.append(mean_scores(cytoseg.evaluate(model.segment(i), t) for i, t in unseen)["error"])
        print(
            f"{folder.name}: {len(tuner.steps)} trials in {spent:.0f} s. {verdict}\n"
            f"  On the other {len(images) // 2}: {errors[0]:.1%} to {errors[1]:.1%}, "
            f"{errors[1] / errors[0] - 1:+.0%}. {verdict.changes}",
            flush=True,
        )


@app.command()
def tables(folders: list[Path]) -> None:
    """The paper's Tables 1–4 on each SET, as Markdown, and the evidence for each of its conclusions."""
    for folder in folders:
        images, truths, _ = parts_of(folder)
        validator = CrossValidator(divide(as_specimens(images, truths, truths)))
        results = list(study.compare(validator, study.candidates()))
        print(f"\n## {folder.name}: {validator.split}", flush=True)
        for table in comparison_tables(results):
            lines = [table.header, ["---"] * len(table.header), *table.rows]
            print(f"\n{table.title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n")
        smoothed, plain = (
            [result.trial for result in grid_of(results, pde).values()] for pde in (True, False)
        )
        for name in (*PAPER_SCORES, "error"):
            changes = {
                "the watershed": [trial.final[name] - trial.classified[name] for trial in smoothed],
                "the PDE": [a.final[name] - b.final[name] for a, b in zip(smoothed, plain, strict=True)],
            }
            print(
                name,
                *(
                    f"{k}: {100 * np.mean(v):+.1f}, up in {np.sum(np.array(v) > 0)} of 33;"
                    for k, v in changes.items()
                ),
            )
        for classifier in study.PAPER_CLASSIFIERS:
            ranked = ranked_spaces(results, classifier, "final")
            print(
                classifier,
                *(f"{r.trial.settings.color_space} {100 * r.trial.final['delta']:.1f}" for r in ranked),
            )


@app.command()
def scores() -> None:
    """Time all scores of the sample, beside a confusion matrix and the objects' IoU from two libraries."""
    from pycocotools import mask as coco
    from sklearn.metrics import confusion_matrix

    field = papanicolaou_field()
    classes = cytoseg.train([field.image], [field.strokes]).segment(field.image).classes

    def peers(found: np.ndarray, truth: np.ndarray) -> None:
        confusion_matrix(truth.ravel(), found.ravel())
        for value in (2, 3):
            sides = [connected(side >= value) for side in (found, truth)]
            masks = [
                [coco.encode(np.asfortranarray(s == n, np.uint8)) for n in range(1, s.max() + 1)]
                for s in sides
            ]
            coco.iou(*masks, [0] * len(masks[1]))

    for repeats in (1, 3):
        pair = [np.tile(side, (repeats, repeats)) for side in (classes, field.truth)]
        ours, theirs = seconds(lambda p=pair: cytoseg.evaluate(*p), 5), seconds(lambda p=pair: peers(*p))
        print(f"{pair[0].shape}: {1000 * ours:.0f} ms; scikit-learn and pycocotools {1000 * theirs:.0f} ms")


@app.command()
def dock(cells: int = 50_000) -> None:
    """Time the Review dock in a real window, on one image that holds about this many cells."""
    os.environ["CYTOSEG_HOME"] = tempfile.mkdtemp()
    import drawn
    import napari
    from driving import open_painted, settle_dock
    from qtpy.QtCore import Qt
    from qtpy.QtTest import QTest

    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    review = viewer.window.add_plugin_dock_widget("napari-cytoseg", "Review")[1]
    open_painted(review.session)
    repeats = round((cells / 6) ** 0.5)
    small = drawn.truth()[::4, ::4]
    layer = viewer.add_image(np.tile(drawn.field()[::4, ::4], (repeats, repeats, 1)))
    viewer.add_labels(np.tile(small, (repeats, repeats)), name="cells", visible=False)
    review.session.project.remove(review.session.project.entries[0])
    settle_dock(review)
    review.scores.found.pick(next(reading for reading in review.scorer.readings if reading.kind == "classes"))
    page = review.cells
    review.tabs.bar.choose("Cells")
    settle_dock(review)
    page.show_plot.click()
    page.plot.up.pick("nucleus_mean_od")
    settle_dock(review)
    print(f"{len(page.selection.order):,} cells in {layer.data.shape[:2]}")
    rng = np.random.default_rng(0)
    actions = {
        "sort": lambda: page.sorting.pick(rng.choice(page.selection.measurements)),
        "scroll": lambda: page.gallery.bar.setValue(rng.integers(page.gallery.bar.maximum())),
        "next cell": lambda: QTest.keyClick(page.gallery, Qt.Key.Key_Right),
        "pick half in the plot": lambda: page.selection.narrow(
            rng.random(len(page.selection.cells.table)) < 0.5
        ),
    }
    for name, action in actions.items():
        held, whole = [], []
        for _ in range(9):
            held.append(seconds(action))
            whole.append(held[-1] + seconds(lambda: settle_dock(review)))
        print(
            f"{name}: answers in {1000 * np.median(held):.0f} ms, drawn in {1000 * np.median(whole):.0f} ms"
        )
    review.session.close()
    viewer.close()


if __name__ == "__main__":
    app()
