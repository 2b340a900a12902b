"""The figures of docs/accuracy.md: `python benchmarks/accuracy.py DATA [STUDY ...]`."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from changes import SIZES, STAINS, STROKES
from labelled import PAINT, TASKS, TRANSFER, Case, Task, dice, error, read_set, trained
from PIL import Image
from skimage.segmentation import expand_labels
from studies import row, run_studies

import napari_cytoseg as cytoseg
from napari_cytoseg.core.classes import BACKGROUND, CYTOPLASM, NUCLEUS
from napari_cytoseg.review.scoring.objects import match_objects
from napari_cytoseg.samples.strokes import simulate_strokes
from napari_cytoseg.segmentation.guidance import where_to_paint

PARTS = {
    "no shapes": {"shapes": False},
    "no context": {"features": "color"},
    "no allowance for stains": {"match_stain": False},
    "no watershed": {"marker_confidence": 0.5},
    "no splitting": {"split_nuclei": 0},
    "Bayes": {"classifier": "bayes"},
    "kNN": {"classifier": "knn"},
    "SVM": {"classifier": "svm"},
}


def compared(data: Path, tasks: list[Task], variants: dict[str, Callable[[Task], float]]) -> None:
    row("Error", [*tasks, "×"])
    usual = np.array([task.error(data) for task in tasks])
    row("default", [*usual, ""])
    for name, variant in variants.items():
        errors = np.array([variant(task) for task in tasks])
        row(
            name,
            [*(f"{rise:+.3f}" for rise in errors - usual), f"{np.exp(np.log(errors / usual).mean()):.2f}"],
        )


def parts(data: Path) -> None:
    variants = {name: cytoseg.Settings(**values) for name, values in PARTS.items()}
    variants["paper preset"] = cytoseg.Settings.preset("paper")
    compared(data, TASKS, {name: lambda task, s=s: task.error(data, s) for name, s in variants.items()})


def mosaic_error(task: Task, data: Path) -> float:
    """Nine images at a time are segmented as one, and each is then scored alone."""
    errors = []
    for painted, others in task.runs(data):
        model, (height, width) = trained(painted), np.max([case.truth.shape for case in others], axis=0)
        for first in range(0, len(others), 9):
            nine = [others[(first + i) % len(others)] for i in range(9)]
            tiles = [
                np.pad(c.image, ((0, height - len(c.image)), (0, width - c.image.shape[1]), (0, 0)), "edge")
                for c in nine
            ]
            result = model.segment(np.vstack([np.hstack(tiles[i : i + 3]) for i in (0, 3, 6)]))
            for i, case in enumerate(nine[: len(others) - first]):
                top, left = i // 3 * height, i % 3 * width
                window = np.s_[top : top + case.truth.shape[0], left : left + case.truth.shape[1]]
                errors.append(error(result.classes[window], result.nuclei[window], case))
    return float(np.mean(errors))


def slides(data: Path) -> None:
    variants = {name: lambda task, c=change: task.error(data, tested=c) for name, change in STAINS.items()}
    compared(data, TRANSFER, variants | {"3×3 mosaic": lambda task: mosaic_error(task, data)})


def sizes(data: Path) -> None:
    compared(
        data, TASKS, {name: lambda task, c=change: task.error(data, both=c) for name, change in SIZES.items()}
    )


def strokes(data: Path) -> None:
    compared(
        data,
        TASKS,
        {name: lambda task, c=change: task.error(data, both=c) for name, change in STROKES.items()},
    )
    row("One more stroke", ["distant nuclei", "that change"])
    for task in PAINT[2:]:
        changed = []
        for (case,), _ in task.runs(data):
            extra = simulate_strokes(case.truth * (case.truth == NUCLEUS), 1, seed=1)
            more = case._replace(strokes=np.maximum(case.strokes, extra))
            before, after = (trained([c]).segment(c.image, c.strokes).nuclei for c in (case, more))
            matching = match_objects(
                after, before, cv2.distanceTransform(1 - extra.clip(0, 1), cv2.DIST_L2, 3) > 100
            )
            changed += [*~matching.true.matched, *np.ones((~matching.found.matched).sum(), bool)]
        row(task.name, [len(changed), np.mean(changed)])


def empty(data: Path) -> None:
    """Crops that hold no nucleus, and crops that hold no glass, each segmented as an image of its own."""
    row("Crops", ["count", "false nuclei a crop", "error"])
    for task, side in zip(TRANSFER[:3], (30, 90, 50), strict=True):
        painted, others = next(task.runs(data))
        model, false = trained(painted), []
        for case in others:
            for top, left in np.ndindex(*(np.array(case.truth.shape) // side)):
                window = np.s_[top * side : (top + 1) * side, left * side : (left + 1) * side]
                if (case.truth[window] == BACKGROUND).all():
                    false.append(len(np.unique(model.segment(case.image[window]).nuclei)) - 1)
        row(f"{task.name}, no nucleus", [len(false), np.mean(false), ""])
    for task in TRANSFER[:2]:
        painted, others = next(task.runs(data))
        model, errors = trained(painted), []
        for case in others:
            depth = cv2.distanceTransform((case.truth > BACKGROUND).view(np.uint8), cv2.DIST_C, 3)
            _, half, _, (x, y) = cv2.minMaxLoc(depth)
            window = np.s_[max(y - int(half), 0) : y + int(half), max(x - int(half), 0) : x + int(half)]
            if (case.truth[window] == CYTOPLASM).mean() > 0.2:
                crop = Case(case.image[window], case.strokes, case.truth[window], None)
                whole = model.segment(crop.image, normalization=model.normalization(case.image)).classes
                errors.append([error(c, c, crop) for c in (model.segment(crop.image).classes, whole)])
        row(
            f"{task.name}, no glass",
            [
                len(errors),
                "",
                "{:.3f}, with the whole image's survey {:.3f}".format(*np.mean(errors, axis=0)),
            ],
        )


def abnormal(data: Path) -> None:
    """Recall of nuclei (IoU over 0.5) on Herlev's cells, painted on each or only on the 12 of lowest N:C."""
    cases = read_set(data / "pap-cells")
    areas = np.array([(case.truth == NUCLEUS).sum() for case in cases])
    ratios = areas / [(case.truth > BACKGROUND).sum() for case in cases]
    normal = np.argsort(ratios)[:12]
    model = trained([cases[i] for i in normal])

    def is_found(case: Case, result: cytoseg.Result) -> bool:
        touching = np.isin(result.nuclei, result.nuclei[case.truth == NUCLEUS]) & (result.nuclei > 0)
        return dice(touching, case.truth == NUCLEUS) > 2 / 3

    own = np.array([is_found(case, trained([case]).segment(case.image, case.strokes)) for case in cases])
    results = [model.segment(case.image) for case in cases]
    unseen = np.array([is_found(case, result) for case, result in zip(cases, results, strict=True)])
    plain = trained([cases[i] for i in normal], cytoseg.Settings(shapes=False))
    by_pixel = np.array([is_found(case, plain.segment(case.image)) for case in cases])
    others = ~np.isin(np.arange(len(cases)), normal)
    row("Recall", ["cells", "own strokes", "only normal cells painted", "the same, no shapes"])
    for name, values in (("nucleus area", areas), ("N:C", ratios)):
        for third in np.array_split(np.argsort(values), 3):
            tested = third[others[third]]
            span = f"{name} {values[third[0]]:.4g} to {values[third[-1]]:.4g}"
            row(span, [len(third), own[third].mean(), unseen[tested].mean(), by_pixel[tested].mean()])


def touching(data: Path) -> None:
    """IoU of each outlined cell of `fields`, beside our own nuclei expanded by the best fixed distance."""
    row("Cell IoU", ["cells", "ours", "expanded", "touching cells", "ours", "expanded"])
    for path, case in zip(
        sorted((data / "fields" / "cells").iterdir()), read_set(data / "fields"), strict=True
    ):
        cells = np.asarray(Image.open(path)).astype(np.int32)
        result = trained([case := with_field_strokes(case)]).segment(case.image, case.strokes)
        numbers = np.unique(cells)[1:]
        # A cell touches another if cell that is not its own lies within 5 px of a tenth of its outline.
        rims = [(expand_labels(cells == n, 8) > expand_labels(cells == n, 3)) for n in numbers]
        touches = np.array([(result.classes[rim] > BACKGROUND).mean() > 0.1 for rim in rims])
        ours = match_objects(result.cells, cells).true.iou
        radius = np.sqrt((case.truth == NUCLEUS).sum() / len(numbers) / np.pi)
        tries = (
            expand_labels(result.nuclei, share * radius) for share in (0.2, 0.3, 0.4, 0.6, 0.8, 1.2, 2, 3)
        )
        fixed = max((match_objects(grown, cells).true.iou for grown in tries), key=np.mean)
        row(
            path.stem,
            [
                len(ours),
                ours.mean(),
                fixed.mean(),
                touches.sum(),
                *(v[touches].mean() if touches.any() else "" for v in (ours, fixed)),
            ],
        )


def guidance(data: Path) -> None:
    """How much is wrong within half a radius of the place that is suggested, and of any place."""
    row("Wrong pixels", ["suggested", "anywhere"])
    for task in TRANSFER:
        shares, models = [], [(trained(painted), others) for painted, others in task.runs(data)]
        for model, case in ((model, case) for model, others in models for case in others):
            result = model.segment(case.image)
            kinds = [NUCLEUS] if case.nuclei is not None else [NUCLEUS, CYTOPLASM]
            wrong = np.any([(result.classes == kind) != (case.truth == kind) for kind in kinds], axis=0)
            nearby = cv2.blur(wrong.astype(np.float32), (round(model.nucleus_radius) | 1,) * 2)
            if place := where_to_paint(result, None):
                shares.append([nearby[place], nearby.mean()])
        row(task.name, np.mean(shares, axis=0, dtype=float))


def with_field_strokes(case: Case) -> Case:
    """Strokes in the outlined cells, and on what is paler than their cytoplasm or, in marrow, redder."""
    smooth = cv2.GaussianBlur(case.image, (0, 0), 3).astype(np.float32)
    cytoplasm = smooth[case.truth == CYTOPLASM]
    is_pale = smooth.sum(2) > np.quantile(cytoplasm.sum(1), 0.97)
    is_red = smooth[..., 0] - smooth[..., 2] > np.quantile(cytoplasm[:, 0] - cytoplasm[:, 2], 0.97)
    guide = np.where((case.truth == 0) & (is_pale | is_red), BACKGROUND, case.truth).astype(np.uint8)
    return case._replace(strokes=simulate_strokes(guide, 8, width=7, length=120, image=case.image))


if __name__ == "__main__":
    run_studies(__doc__, parts, slides, sizes, strokes, empty, abnormal, touching, guidance)
