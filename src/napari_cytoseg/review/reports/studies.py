"""The reports of comparing and of tuning."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from napari_cytoseg.cells.drawing import draw_overlay
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.settings import Settings
from napari_cytoseg.core.window import Window
from napari_cytoseg.imaging.scaling import fitted
from napari_cytoseg.review.reports import plots
from napari_cytoseg.review.reports.page import settings_table, write_page
from napari_cytoseg.review.reports.pictures import crop_around, error_picture
from napari_cytoseg.review.reports.tables import (
    Table,
    grid_of,
    heat_color,
    paper_tables,
    score_table,
    varied_grid,
)
from napari_cytoseg.review.studies.compare import (
    CLASSIFIERS,
    COLOR_SPACES,
    DEFAULT,
    PAPER_CLASSIFIERS,
    PRESENT,
    VARIED,
    Compared,
)
from napari_cytoseg.review.studies.specimens import Specimen
from napari_cytoseg.review.studies.trials import CrossValidator, Trial
from napari_cytoseg.review.studies.tune import FinalCheck, Tuner

_WORST_IMAGES = 3
_SUMMARY = ("error", "dice_nuc", "dice_cyt", "delta", "seconds")
_SIDE = 360
_LEAST_REACH = 60


def best_of(results: Sequence[Compared]) -> Compared:
    return min(results, key=lambda result: np.nan_to_num(result.trial.error, nan=np.inf))


def comparison_tables(results: Sequence[Compared], names: Sequence[str] = _SUMMARY) -> list[Table]:
    """The best trial beside the default, and then the paper's tables."""
    grid = [result for result in results if result.candidate.scheme in ("paper", VARIED)]
    shown = [r for r in results if r.candidate.scheme in (DEFAULT, PRESENT)] + (
        [best_of(grid)] if grid else []
    )
    columns = {str(r.candidate): r.trial.final | {"seconds": r.trial.seconds} for r in shown}
    table = score_table("The default beside the best trial", columns, names)
    header, *rows = zip(table.header, *table.rows, strict=True)
    return [Table(table.title, header, rows), *paper_tables(results)]


def write_comparison(
    path: Path, validator: CrossValidator, results: Sequence[Compared], planned: int, problems: Sequence[str]
) -> None:
    stages = {"classified": "Classified", "final": "Final"}
    grids = {
        "with your other settings": (varied := varied_grid(results)),
        "with the PDE": grid_of(results, True),
        "without the PDE": grid_of(results, False),
    }
    classifiers = CLASSIFIERS if varied else PAPER_CLASSIFIERS
    errors = [getattr(r.trial, s)["error"] for grid in grids.values() for r in grid.values() for s in stages]
    maps = {
        f"{title}, {name}": {
            place: (error := getattr(result.trial, stage)["error"], *heat_color(error, errors))
            for place, result in grid.items()
        }
        for name, grid in grids.items()
        for stage, title in stages.items()
        if grid
    }

    def error_against_time(axes: Any) -> None:
        for classifier, label in (*classifiers.items(), ("", "Default or yours")):
            own = [
                r.trial
                for r in results
                if ("" if r.candidate.scheme in (DEFAULT, PRESENT) else r.candidate.settings.classifier)
                == classifier
            ]
            axes.plot(
                [t.seconds for t in own],
                [100 * t.error for t in own],
                "o" if classifier else "*",
                label=label,
            )
        axes.legend(fontsize=8, frameon=False)
        axes.set(xlabel="Seconds to train and segment", ylabel="Error (%)", xlim=0)

    best = best_of(results)
    write_page(
        path,
        "comparison.html",
        best=best,
        done=len(results),
        planned=planned,
        maps=maps,
        spaces=COLOR_SPACES,
        classifiers=classifiers,
        tables=comparison_tables(results),
        plot=plots.render(error_against_time, (480, 260)).pixels,
        worst=_worst_cases(validator, best.trial, {"Best": best.trial.settings}),
        settings=settings_table("The best trial's settings", best.trial.settings),
        split=validator.split,
        problems=problems,
    )


def search_table(tuner: Tuner) -> "pd.DataFrame":
    """A row a trial, with every setting that the search moved."""
    steps = tuner.steps
    moved = [name for name, value in tuner.start if any(getattr(s.settings, name) != value for s in steps)]
    return pd.DataFrame(
        {"trial": number, "seconds": step.seconds, "error": step.error, "best_error": step.best_error}
        | {name: getattr(step.settings, name) for name in moved if step.settings.applies(name)}
        for number, step in enumerate(steps, 1)
    )


def changes_table(verdict: FinalCheck) -> Table:
    old = verdict.before.settings
    rows = [
        [setting_title(name), *map(plots.setting_text, (getattr(old, name), new))]
        for name, new in verdict.changes.items()
    ]
    return Table(
        "What changed" if verdict.is_better else "Found, but not offered", ["", "Present", "Found"], rows
    )


def setting_title(name: str) -> str:
    return Settings.model_fields[name].title or name


def write_tuning(path: Path, tuner: Tuner, verdict: FinalCheck, problems: Sequence[str]) -> None:
    trials = {"Present": verdict.before, "Found": verdict.after}
    scores = score_table("On data that the search did not use", {name: t.final for name, t in trials.items()})
    write_page(
        path,
        "tuning.html",
        verdict=verdict,
        steps=tuner.steps,
        tables=[scores, changes_table(verdict)] if verdict.changes else [scores],
        plot=plots.render(lambda axes: plots.search_curve(axes, tuner.steps), (480, 260)).pixels,
        worst=_worst_cases(tuner.validator, verdict.after, {name: t.settings for name, t in trials.items()}),
        settings=settings_table("The settings written", verdict.settings, tuner.validator.method),
        split=tuner.validator.split,
        problems=problems,
    )


def sweep_picture(validator: CrossValidator, settings: Settings, specimen: Specimen, side: int) -> np.ndarray:
    """The outlines around one true nucleus, or whatever else is labelled."""
    assert specimen.truth is not None
    image, classes = specimen.image(), specimen.truth().classes
    places = np.argwhere(classes == classes.max())
    row, column = places[np.abs(places - np.divide(classes.shape, 2)).sum(axis=1).argmin()]
    reach = max(min(classes.shape) // 8, _LEAST_REACH)
    crop = crop_around((row - reach, row + reach, column - reach, column + reach), classes.shape)
    found = validator.outlined(settings, image, specimen.pixel_size)
    return draw_overlay(fitted(image[crop], side), found, Window.around(crop))


def _worst_cases(
    validator: CrossValidator, trial: Trial, shown: dict[str, Settings]
) -> list[tuple[str, dict[str, np.ndarray]]]:
    outcomes = sorted(trial.outcomes, key=lambda outcome: -np.nan_to_num(outcome.final["error"]))
    specimens = list(dict.fromkeys(outcome.specimen for outcome in outcomes))[:_WORST_IMAGES]
    return [(specimen.name, _pictures(validator, specimen, shown)) for specimen in specimens]


def _pictures(
    validator: CrossValidator, specimen: Specimen, shown: dict[str, Settings]
) -> dict[str, np.ndarray]:
    assert specimen.truth is not None
    image, pictures = specimen.image(), {}
    for name, settings in shown.items():
        found = validator.overview(settings, image, specimen.pixel_size)
        pictures[name] = draw_overlay(fitted(image, _SIDE), found)
        if validator.method == "segment":
            pictures[f"{name}: mistakes"] = error_picture(
                image, found.classes, specimen.truth().classes, _SIDE
            )
    return pictures
