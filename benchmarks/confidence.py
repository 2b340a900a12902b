"""How well confidence ranks cells by their IoU. Run `python benchmarks/confidence.py DATA`."""

from pathlib import Path

import numpy as np
import typer
from labelled import Task
from scipy.stats import spearmanr

import napari_cytoseg as cytoseg
from napari_cytoseg.core.window import Window

TASKS = Task("pap-clumps", 7), Task("marrow", 12, 1), Task("tissue-nuclei", 4, 1)
# Not every cell of these sets is outlined, so a cell that fits none may still be right.
LEAST_IOU = 0.1


def main(data: Path) -> None:
    for task in TASKS:
        pairs, whole = [], iter(sorted((data / task.name).glob("cells/*"))[task.count * task.folds :])
        for painted, others in task.runs(data):
            model = cytoseg.train([case.image for case in painted], [case.strokes for case in painted])
            for case in others:
                found = model.segment(case.image, None if task.folds else case.strokes).found
                if path := next(whole, None):
                    true = np.load(path)["masks"] > 0
                else:
                    true = case.nuclei == np.unique(case.nuclei)[1:, None, None]
                areas = true.sum(axis=(1, 2))
                for cell in found.proposed:
                    mask = found.mask(cell, Window.of(case.image.shape))
                    shared = true[:, mask].sum(axis=1)
                    iou = (shared / (areas + mask.sum() - shared)).max()
                    pairs.append((found.attributes["confidence"][cell], iou))
        confidence, iou = np.array([p for p in pairs if p[1] > LEAST_IOU and not np.isnan(p[0])]).T
        print(
            f"{task.name}: {len(iou)} cells, Spearman {spearmanr(confidence, iou).statistic:.2f}, "
            f"mean confidence {confidence.mean():.2f}, mean IoU {iou.mean():.2f}"
        )


if __name__ == "__main__":
    typer.run(main)
