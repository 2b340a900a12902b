"""Each cell's own outline, for docs/accuracy.md: `python benchmarks/whole_cells.py DATA [STUDY ...]`."""

from pathlib import Path

import numpy as np
import pandas as pd
from labelled import Case, read_set, trained
from scipy.optimize import linear_sum_assignment
from studies import row, run_studies

import napari_cytoseg as cytoseg
from napari_cytoseg.cells.polygons import covered
from napari_cytoseg.core.window import Window

# How many images teach. With 0, each is segmented from its own strokes.
SETS = {"pap-clumps": 0, "pap-pasted": 8, "marrow": 12}


def judged(result: cytoseg.Result, case: Case, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Each true cell's IoU, whether its N:C ratio is within 20%, and the number of false cells."""
    found = [covered([cell.extent], Window.of(case.truth.shape)) for cell in result.outlines]
    shared = np.array([masks[:, cell].sum(axis=1) for cell in found]).T
    true_areas = masks.sum(axis=(1, 2))
    table = shared / (true_areas[:, None] + np.sum(found, axis=(1, 2)) - shared)
    true, ours = linear_sum_assignment(-table)
    true, ours = (side[table[true, ours] > 0] for side in (true, ours))
    ious, ratios = np.zeros(len(masks)), np.full(len(masks), np.inf)
    ious[true], ratios[true] = table[true, ours], result.table.nc_ratio.to_numpy()[ours]
    true_ratios = np.bincount(case.nuclei.ravel(), minlength=len(masks) + 1)[1:] / true_areas
    false = sum((case.truth[cell] > 0).mean() > 0.9 for n, cell in enumerate(found) if n not in ours)
    return ious, np.abs(ratios - true_ratios) < 0.2 * true_ratios, false


def outlines(data: Path) -> None:
    row("Whole cells", ["cells", "error", "IoU", "false a cell", "N:C within 20%"])
    for name, count in SETS.items():
        cases, paths = read_set(data / name), sorted((data / name / "cells").iterdir())
        model, figures = trained(cases[:count]) if count else None, []
        for case, path in list(zip(cases, paths, strict=True))[count:]:
            result = model.segment(case.image) if model else trained([case]).segment(case.image, case.strokes)
            figures.append(judged(result, case, np.load(path)["masks"].astype(bool)))
        ious, near, false = (np.hstack(part) for part in zip(*figures, strict=True))
        error = 1 - ious.sum() / (len(ious) + false.sum() / 2)
        row(name, [len(ious), error, ious.mean(), false.sum() / len(ious), near.mean()])


def grades(data: Path) -> None:
    """The share of each grade of `smear-types` that has a nucleus within 4 px of its point."""
    folder = data / "smear-types"
    cases, points = read_set(folder), pd.read_csv(folder / "types.csv")
    model = trained(cases[:8])
    nuclei = [np.pad(model.segment(case.image).nuclei > 0, 4) for case in cases]
    points["found"] = [nuclei[p.image][p.y : p.y + 9, p.x : p.x + 9].any() for p in points.itertuples()]
    row("Grade", ["cells", "found"])
    for grade, found in points.groupby("type").found:
        row(grade, [len(found), found.mean()])


if __name__ == "__main__":
    run_studies(__doc__, outlines, grades)
