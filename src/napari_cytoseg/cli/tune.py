"""`cytoseg tune`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from napari_cytoseg.cli import options
from napari_cytoseg.cli.terminal import INTERRUPTED, say, showing_progress, warn
from napari_cytoseg.core.wording import counted
from napari_cytoseg.formats.manifests import OutputManifest


def tune(
    images: options.Images,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="SETTINGS", help="The TOML file to write.")
    ],
    settings: options.AllSettings,
    sources: options.StudyLabels,
    hints: options.Hints,
    seconds: Annotated[
        float, typer.Option(metavar="N", help="How long to search and check.", callback=options.positive)
    ] = 120,
    method: Annotated[
        Literal["segment", "cluster"], typer.Option(help="Whose settings to tune.")
    ] = "segment",
    overwrite: options.Overwrite = False,
) -> None:
    """Search for better settings within a time budget.

    They replace those that you start from only if they win on data that the search did not use.

    Beside NAME.toml it writes NAME_trials.csv and NAME_report.html, also after Ctrl+C.

    Example: cytoseg tune images --truth truth --preset paper -o tuned.toml
    """
    start = settings.resolve()
    manifest = OutputManifest.of_file(output, "_trials.csv", "_report.html", overwrite=overwrite)
    manifest.check()

    from napari_cytoseg.batch.folders import refuse_overwriting
    from napari_cytoseg.cli.specimens import read_material
    from napari_cytoseg.formats.settings_file import write_settings
    from napari_cytoseg.formats.tables import write_table
    from napari_cytoseg.review.reports.studies import search_table, write_tuning
    from napari_cytoseg.review.studies.specimens import divide
    from napari_cytoseg.review.studies.trials import CrossValidator
    from napari_cytoseg.review.studies.tune import Tuner

    material = read_material(images, sources, hints)
    refuse_overwriting([output], material.inputs)
    tuner = Tuner(CrossValidator(divide(list(material.specimens.values()), for_search=True), method), start)
    status = int(material.failures > 0)
    with showing_progress("Tuning"):
        try:
            list(tuner.search(seconds))
        except KeyboardInterrupt:
            status = INTERRUPTED
            if not tuner.steps:
                raise typer.Exit(status) from None
            warn("Checking the best so far. Press Ctrl+C again to write nothing.")
        verdict = tuner.conclude()
    with manifest.replacing() as draft:
        write_settings(draft.path(output.suffix), verdict.settings)
        write_table(draft.path("_trials.csv"), search_table(tuner))
        write_tuning(draft.path("_report.html"), tuner, verdict, material.problems)
    say(f"{counted(len(tuner.steps), 'trial')} on {tuner.validator.split}. {verdict}")
    if tuner.caution:
        warn(tuner.caution)
    if tuner.validator.split.provenance.flatters:
        warn(tuner.validator.split.provenance.explanation)
    say(f"Settings written to {output}, with their trials and report beside them.")
    if status:
        raise typer.Exit(status)
