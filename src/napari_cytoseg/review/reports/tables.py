"""Scores as tables of text, among them the four of Meurie et al."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from napari_cytoseg.core.classes import CLASS_NAMES
from napari_cytoseg.core.settings import Settings
from napari_cytoseg.review.scoring.names import PAPER_SCORES, SCORE_LABELS, written
from napari_cytoseg.review.studies.compare import (
    COLOR_SPACES,
    MORE_SAMPLES,
    PAPER_CLASSIFIERS,
    VARIED,
    Compared,
)


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def score_table(title: str, columns: Mapping[str, Mapping[str, float]], names: Sequence[str] = ()) -> Table:
    """A row for each of `names`, or of all scores, that any column has."""
    rows = [
        [
            SCORE_LABELS[name],
            *(written(name, scores[name]) if name in scores else "" for scores in columns.values()),
        ]
        for name in names or SCORE_LABELS
        if any(name in scores for scores in columns.values())
    ]
    return Table(title, ["", *columns], rows)


def confusion_table(confusion: np.ndarray) -> Table:
    names = [name.capitalize() for name in CLASS_NAMES.values()]
    rows = [
        [name, *(f"{count:,}" for count in counts)] for name, counts in zip(names, confusion, strict=True)
    ]
    return Table("Pixels: truth in rows, result in columns", ["", *names], rows)


def grid_of(results: Sequence[Compared], pde: bool) -> dict[tuple[str, str], Compared]:
    """The paper's trials, by colour space and classifier."""
    return {
        (result.candidate.settings.color_space, result.candidate.settings.classifier): result
        for result in results
        if result.candidate.scheme == "paper" and result.candidate.pde == pde
    }


def varied_grid(results: Sequence[Compared]) -> dict[tuple[str, str], Compared]:
    """The trials with the user's other settings, by colour space and classifier."""
    varied = (result for result in results if result.candidate.scheme == VARIED)
    return {(r.candidate.settings.color_space, r.candidate.settings.classifier): r for r in varied}


def heat_color(error: float, errors: Sequence[float]) -> tuple[str, str]:
    """A cell's background and text colours: the less error, the brighter. The worst tenth are all darkest."""
    from matplotlib import colormaps, colors

    if math.isnan(error):
        return "#808080", "#ffffff"
    low, high = np.nanmin(errors), np.nanquantile(errors, 0.9)
    goodness = 1 - float(np.clip((error - low) / ((high - low) or 1), 0, 1))
    return colors.to_hex(colormaps["viridis"](goodness)), "#000000" if goodness > 0.55 else "#ffffff"


def ranked_spaces(
    results: Sequence[Compared], classifier: str, stage: str, pde: bool = True
) -> list[Compared]:
    """A classifier's trials by Delta, the highest first, as the paper ranks them."""
    grid = grid_of(results, pde)
    tried = [grid[space, classifier] for space in COLOR_SPACES if (space, classifier) in grid]
    return sorted(tried, key=lambda result: -np.nan_to_num(getattr(result.trial, stage)["delta"], nan=-9))


def paper_tables(results: Sequence[Compared]) -> list[Table]:
    """Those of Tables 1–4 that the trials so far can fill."""
    paper, names = Settings.preset("paper"), (*PAPER_SCORES, "liu", "error", "seconds")
    tables = []

    columns = {}
    more = [result for result in results if result.candidate.scheme == MORE_SAMPLES]
    for result in filter(None, [grid_of(results, True).get((paper.color_space, "svm")), *more]):
        samples = result.candidate.settings.samples
        columns[f"Classified, n = {samples}"] = result.trial.classified
        columns[f"Final, n = {samples}"] = result.trial.final | {"seconds": result.trial.seconds}
    if columns:
        tables.append(
            score_table(f"1. Before and after the watershed: SVM in {paper.color_space}", columns, names)
        )

    if ranked := ranked_spaces(results, "knn", "final"):
        space = ranked[0].candidate.settings.color_space
        if plain := grid_of(results, False).get((space, "knn")):
            columns = {"With the PDE": ranked[0].trial.final, "Without": plain.trial.final}
            tables.append(score_table(f"2. With and without simplification: kNN in {space}", columns, names))

    pde = bool(grid_of(results, True))
    for title, stage in (
        ("3. The best classifications", "classified"),
        ("4. The best segmentations", "final"),
    ):
        columns = {}
        for classifier, label in PAPER_CLASSIFIERS.items():
            if ranked := ranked_spaces(results, classifier, stage, pde):
                # The median over colour spaces, since the first trial also pays for the shared stages.
                time = {"seconds": median(r.trial.seconds for r in ranked)} if stage == "final" else {}
                space = ranked[0].candidate.settings.color_space
                columns[f"{label}, {space}"] = getattr(ranked[0].trial, stage) | time
        if columns:
            tables.append(score_table(title, columns, names))
    return tables
