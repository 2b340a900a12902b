"""Error against the number of corrections, for us and two peers: `python benchmarks/stroke_curve.py DATA`.

The simulated user starts with one stroke a class, then each time paints one in the largest wrong area.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import cv2
import matplotlib.pyplot as plt
import numpy as np
from labelled import PAINT, Case, error, read_set
from peers import Segmenter, convpaint_gaussian, skimage_forest

import napari_cytoseg as cytoseg
from napari_cytoseg.core.classes import BACKGROUND, CLASS_NAMES, CYTOPLASM, NUCLEUS
from napari_cytoseg.samples.strokes import simulate_strokes
from napari_cytoseg.segmentation.splitting import split_nuclei

CORRECTIONS = 20
Tool = Callable[[Case, np.ndarray], tuple[np.ndarray, np.ndarray]]


def ours(case: Case, strokes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    result = cytoseg.train([case.image], [strokes]).segment(case.image, strokes)
    return result.classes, result.nuclei


def peer(learn: Callable[[np.ndarray, np.ndarray], Segmenter]) -> Tool:
    """A peer gets its strokes pasted over its result, and nuclei split and sieved at their true size."""

    def segment(case: Case, strokes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        classes = np.where(strokes > 0, strokes, learn(case.image, strokes)(case.image))
        area = 1 if case.nuclei is None else np.median(np.bincount(case.nuclei.ravel())[1:])
        nuclei = split_nuclei(classes == NUCLEUS, np.sqrt(area / np.pi))
        return classes, nuclei * (np.bincount(nuclei.ravel())[nuclei] > area / 4)

    return segment


def first_strokes(case: Case) -> np.ndarray:
    strokes = np.zeros_like(case.strokes)
    for value in CLASS_NAMES:
        count, pieces, facts, _ = cv2.connectedComponentsWithStats((case.strokes == value).view(np.uint8))
        if count > 1:
            strokes[pieces == 1 + facts[1:, cv2.CC_STAT_AREA].argmax()] = value
    return strokes


def correction(case: Case, classes: np.ndarray, seed: int) -> np.ndarray:
    truth = case.truth
    if (case.strokes == CYTOPLASM).any() and not (truth == CYTOPLASM).any():
        # This truth outlines only nuclei, and what is wrongly called one is stained, so it is cytoplasm.
        truth = np.where(truth == BACKGROUND, np.minimum(classes, CYTOPLASM), truth)
    largest = np.zeros_like(case.strokes)
    for value in CLASS_NAMES:
        # Slivers along a border are too thin to paint.
        wrong = cv2.morphologyEx(((truth == value) & (classes != value)).view(np.uint8), cv2.MORPH_OPEN, None)
        count, pieces, facts, _ = cv2.connectedComponentsWithStats(wrong)
        if count > 1 and facts[1:, cv2.CC_STAT_AREA].max() > np.count_nonzero(largest):
            largest = (pieces == 1 + facts[1:, cv2.CC_STAT_AREA].argmax()).astype(np.uint8) * value
    return simulate_strokes(largest, 1, seed=seed)


def curve(tool: Tool, case: Case) -> list[float]:
    strokes, errors = first_strokes(case), []
    for step in range(CORRECTIONS + 1):
        classes, nuclei = tool(case, strokes)
        errors.append(error(classes, nuclei, case))
        added = correction(case, classes, step)
        strokes = np.where(added > 0, added, strokes)
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of labelled sets")
    parser.add_argument("--images", type=int, default=3, help="how many of each set")
    parser.add_argument("--plot", type=Path, default=Path("stroke-curve.png"))
    arguments = parser.parse_args()
    tools = {
        "cytoseg": ours,
        "scikit-image": peer(skimage_forest),
        "convpaint (Gaussian)": peer(convpaint_gaussian),
    }
    figure, panels = plt.subplots(1, len(PAINT), figsize=(11, 2.9), layout="constrained")
    for task, panel in zip(PAINT, panels, strict=True):
        cases = read_set(arguments.data / task.name)[1::2][: arguments.images]
        curves = {
            name: np.mean([curve(tool, case) for case in cases], axis=0) for name, tool in tools.items()
        }
        target = min(errors[-1] for name, errors in curves.items() if name != "cytoseg")
        reached = np.flatnonzero(curves["cytoseg"] <= target)
        print(
            task.name,
            f"reaches {target:.3f} after",
            reached[0] if len(reached) else "more than 20",
            flush=True,
        )
        for name, errors in curves.items():
            print(f"  {name}: " + ", ".join(f"{errors[n]:.3f} after {n}" for n in (0, 10, 20)), flush=True)
            panel.plot(errors, label=name)
        panel.set(title=task.name, xlabel="corrections", ylim=(0, None), xticks=range(0, 21, 5))
    panels[0].set_ylabel("error")
    panels[1].legend(frameon=False, fontsize="small")
    figure.savefig(arguments.plot, dpi=90)


if __name__ == "__main__":
    main()
