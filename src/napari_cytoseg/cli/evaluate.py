"""`cytoseg evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from napari_cytoseg.cli import options
from napari_cytoseg.cli.terminal import progress_bar, say, warn
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.wording import counted
from napari_cytoseg.formats.manifests import OutputManifest


def evaluate(
    results: Annotated[
        Path, typer.Argument(metavar="RESULTS", help="From `cytoseg segment` or any other tool, or one file.")
    ],
    output: options.OutputFolder,
    hints: options.Hints,
    truth: options.Truth = None,
    images: Annotated[
        Path | None, typer.Option(metavar="PATH", help="The images, for overlays and for Liu's score.")
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="A model or a project's folder. Take RESULTS for images and segment them, which adds "
            "confidence, the pixels before the watershed, and which images were trained on.",
        ),
    ] = None,
    trained_on: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="The strokes or the project that the model learned from. All else is held out.",
        ),
    ] = None,
    from_proposal: options.FromProposal = None,
    result_meaning: Annotated[
        str | None, typer.Option(metavar="TEXT", help="As --mask-meaning, for another tool's results.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Score results against the truth, or without any.

    Writes scores.csv and report.html.

    Example: cytoseg evaluate results --truth truth --images images -o scores
    """
    if model is not None and images is not None:
        raise CytosegError("With --model, give the images in place of RESULTS, and leave out --images.")
    if truth is None and images is None and model is None:
        raise CytosegError("Give --truth or, for the scores that need none, --images.")
    manifest = OutputManifest(output, "", ("scores.csv", "report.html"), overwrite=overwrite)
    manifest.check()

    from napari_cytoseg.cli.scoring import Scoring
    from napari_cytoseg.formats.reading import AmbiguousError
    from napari_cytoseg.formats.tables import write_table
    from napari_cytoseg.review.reports.assessment import pooled_types
    from napari_cytoseg.review.reports.evaluation import Evaluation
    from napari_cytoseg.review.scoring.names import SCORE_LABELS, written
    from napari_cytoseg.review.scoring.scores import mean_scores
    from napari_cytoseg.review.scoring.types import type_scores

    scoring = Scoring(results, truth, images, model, trained_on, from_proposal)
    evaluation = Evaluation(scoring.model.settings if scoring.model else None, scoring.unpaired)
    for problem in evaluation.problems:
        warn(problem)
    failures = 0
    with progress_bar() as bar:
        for key in bar.track(scoring.keys, description="Scoring"):
            try:
                scoring.score(key, evaluation, hints, result_meaning)
            except AmbiguousError:
                raise
            except CytosegError as error:
                warn(str(error))
                evaluation.problems.append(scoring.without_folders(str(error)))
                failures += 1
    if not evaluation.images:
        raise typer.Exit(1)
    with manifest.replacing() as draft:
        write_table(draft.path("scores.csv"), evaluation.table())
        evaluation.write_report(draft.path("report.html"))
    for scored in evaluation.images:
        if scored.quality and scored.quality.likeness and scored.quality.likeness.flags:
            warn(scored.quality.likeness.told(scored.name))
    for name, lacking in evaluation.absent.items():
        warn(
            f"The truth has no {name}, so the scores that need it are not defined, in: {', '.join(lacking)}."
        )
    for provenance, assessments in evaluation.by_provenance.items():
        means = mean_scores(assessment.scores for assessment in assessments)
        names = ("error", "com_nuc", "com_cyt", "delta") if truth else ("confidence", "liu", "borsotti")
        figures = (f"{SCORE_LABELS[name]} {written(name, means[name])}" for name in names if name in means)
        say(f"{counted(len(assessments), 'image')}, {provenance}: {', '.join(figures)}.")
        if types := type_scores(pooled_types(assessments)):
            say(", ".join(f"{SCORE_LABELS[name]} {written(name, v)}" for name, v in types.items()) + ".")
    say(f"Scores and report written to {output}.")
    if failures:
        raise typer.Exit(1)
