"""`cytoseg compare`."""

from contextlib import suppress
from typing import Annotated, Literal

import typer

from napari_cytoseg.cli import options
from napari_cytoseg.cli.terminal import INTERRUPTED, say, showing_progress, warn
from napari_cytoseg.core.wording import counted
from napari_cytoseg.formats.manifests import OutputManifest

_WHOLE = "comparison.csv", "report.html"
_UNFINISHED = "comparison.unfinished.csv", "report.unfinished.html"


def compare(
    images: options.Images,
    output: options.OutputFolder,
    sources: options.StudyLabels,
    hints: options.Hints,
    pde: Annotated[
        Literal["both", "with", "without"],
        typer.Option(help="Run the trials with or without simplification."),
    ] = "both",
    overwrite: options.Overwrite = False,
) -> None:
    """Try 3 classifiers in 11 colour spaces, and the default, on held-out images.

    Writes comparison.csv and report.html, also after Ctrl+C.

    Example: cytoseg compare images --truth truth -o comparison
    """
    manifest = OutputManifest(output, "", _WHOLE + _UNFINISHED, overwrite=overwrite)
    manifest.check()

    from napari_cytoseg.cli.specimens import read_material
    from napari_cytoseg.formats.tables import write_table
    from napari_cytoseg.review.reports.studies import best_of, write_comparison
    from napari_cytoseg.review.scoring.names import written
    from napari_cytoseg.review.studies import compare as study
    from napari_cytoseg.review.studies.specimens import divide
    from napari_cytoseg.review.studies.trials import CrossValidator

    material = read_material(images, sources, hints)
    validator = CrossValidator(divide(list(material.specimens.values())))
    planned = study.candidates(pde={"both": (True, False), "with": (True,), "without": (False,)}[pde])
    results: list[study.Compared] = []
    with suppress(KeyboardInterrupt), showing_progress("Comparing"):
        results.extend(study.compare(validator, planned))
    if results:
        beside = len(results) < len(planned) and manifest.exists()
        table, page = _UNFINISHED if beside else _WHOLE
        with manifest.replacing(keep_others=beside) as draft:
            write_table(draft.path(table), study.comparison_table(results))
            write_comparison(draft.path(page), validator, results, len(planned), material.problems)
        if beside:
            warn(f"The earlier comparison was kept. This one is in {table} and {page}.")
        best = best_of(results)
        say(
            f"{best.candidate} had the least error: {written('error', best.trial.error)} "
            f"on {validator.split}."
        )
        if validator.split.provenance.flatters:
            warn(validator.split.provenance.explanation)
        say(f"{counted(len(results), 'trial')} of {len(planned)} written to {output}.")
    if len(results) < len(planned):
        raise typer.Exit(INTERRUPTED)
    if material.failures:
        raise typer.Exit(1)
