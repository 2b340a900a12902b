"""Running a job over a folder in a terminal: the bar, the errors, the table and the exit status."""

import itertools
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from napari_cytoseg.cli.counting import say_counts
from napari_cytoseg.cli.options import chosen_planes
from napari_cytoseg.cli.terminal import GO_ON, INTERRUPTED, listed, say, showing_progress, warn
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.progress import report
from napari_cytoseg.core.wording import counted
from napari_cytoseg.formats.atomic import atomic_write
from napari_cytoseg.formats.pairing import NamedFile, pair_by_name
from napari_cytoseg.formats.reading import explain_unused
from napari_cytoseg.formats.tables import mixed_units, write_table

if TYPE_CHECKING:
    from napari_cytoseg.batch.cell_jobs import CellJob
    from napari_cytoseg.batch.folders import FileOutcome, Job


_UNFINISHED = ".unfinished.csv"


def run_on_images(
    job: "Job", images: Path, plane: str | None, tables: Sequence[Path], noun: str, scheduler: str | None
) -> None:
    """`run_folder` on the pictures of a folder, or on one file."""
    from napari_cytoseg.batch.folders import find_inputs, in_planes

    planes = chosen_planes(plane)
    found, others = find_inputs(images)
    files = [one for file in found for one in in_planes(file, planes)]
    own = {file.name + ending for file in files for ending in job.ALL_ENDINGS}
    own_paths = {(job.output / name).resolve() for name in own} if others else set()
    masks = [file.path for file in others if file.path.resolve() not in own_paths]
    notes = [f"Left out {counted(len(masks), 'file')} of masks or results: {listed(masks)}."] if masks else []
    run_folder(job, files, tables, noun, scheduler, planes=planes == "all", notes=notes)


def run_folder(
    job: "Job",
    files: Sequence[NamedFile],
    tables: Sequence[Path],
    noun: str,
    scheduler: str | None = None,
    *,
    planes: bool = False,
    notes: Sequence[str] = (),
) -> None:
    """Run `job` on each file, and write all its rows to each of `tables`. `noun` is what a row is."""
    from napari_cytoseg.batch.cell_jobs import CellJob
    from napari_cytoseg.batch.counting import COUNT_FILES, SUMMARY
    from napari_cytoseg.batch.folders import check_outputs, join_tables, run_jobs
    from napari_cytoseg.batch.recipes import SLIDE_SUMMARY
    from napari_cytoseg.batch.tasks import working_in
    from napari_cytoseg.formats.manifests import STATE_FOLDER, OutputManifest

    if (job.output / SLIDE_SUMMARY).exists():
        raise CytosegError(f"{job.output} holds the results of a slide: choose another folder.")
    manifest = OutputManifest(
        job.output, tables[0].stem, (".csv", ".xlsx", _UNFINISHED), overwrite=job.overwrite
    )
    endings = [path.suffix for path in tables]
    manifest.check(endings)
    counts = OutputManifest(job.output, "", COUNT_FILES, overwrite=job.overwrite)
    if isinstance(job, CellJob):
        counts.check(job.counting.files)
        _check_regions(job, files)
    check_outputs(job, files)
    for note in notes:
        warn(note)
    if scheduler is not None:
        job = replace(job, output=job.output.absolute())
        files = [replace(file, path=file.path.absolute()) for file in files]
    said: set[str] = set()
    outcomes: dict[NamedFile, FileOutcome] = {}

    def take(outcome: "FileOutcome") -> None:
        outcomes[outcome.file] = outcome
        for line in filter(None, [*outcome.warnings, outcome.error]):
            if line not in said:
                said.add(line)
                warn(line)
        report(counted(len(files), "image"), len(outcomes) / len(files))

    stopped, had_table = False, tables[0].exists()
    with working_in(job.output / STATE_FOLDER, scheduler) as engine:
        try:
            with showing_progress(counted(len(files), "image")):
                run_jobs(job, files, engine, take)
        except KeyboardInterrupt:
            stopped = True
        failed = {file for file, outcome in outcomes.items() if outcome.error}
        # A table that lacks rows of the earlier one does not replace it.
        is_partial = stopped or (had_table and any(job.manifest(file).exists() for file in failed))
        in_order = [outcomes[file] for file in files if file in outcomes]
        table, summary = join_tables(in_order, planes=planes), None
        if table is not None:
            listed_before = manifest.contents_if_current("") or []
            done = [[file.relative, file.plane or 0] for file in files if file not in failed]
            if not (is_partial or job.overwrite) and {*map(tuple, listed_before)} - {*map(tuple, done)}:
                warn(f"The earlier table had other images, so it is kept as {_copy_aside(tables[0])}.")
                if isinstance(job, CellJob) and counts.path(SUMMARY).exists():
                    _copy_aside(counts.path(SUMMARY))
            with ExitStack() as drafts:  # Nothing is replaced until all are written.
                if isinstance(job, CellJob) and not is_partial:
                    counted_draft = drafts.enter_context(counts.replacing())
                    table, summary = job.write_counts(counted_draft, table, in_order, planes=planes)
                draft = drafts.enter_context(manifest.replacing(keep_others=is_partial))
                draft.contents = listed_before if is_partial else done
                for ending in [_UNFINISHED] if is_partial else endings:
                    write_table(draft.path(ending), table, summary)

    if table is not None and (mixed := mixed_units(table)):
        warn(f"{mixed} Run it apart, with --pixel-size.")
    if is_partial and had_table:
        warn(f"{tables[0]} is still the earlier run's, as are the files of the images that were not done.")
    if stopped:
        rows = "" if table is None else f", whose rows are in {manifest.path(_UNFINISHED)}"
        warn(f"Stopped after {len(outcomes):,} of {counted(len(files), 'image')}{rows}. {GO_ON}")
        raise typer.Exit(INTERRUPTED)
    if table is not None:
        earlier = sum(outcome.was_done for outcome in outcomes.values())
        say(
            f"{counted(len(table), noun)} in {counted(len(files) - len(failed), 'image')}, "
            f"written to {manifest.path(_UNFINISHED) if is_partial else tables[0].parent}."
            + (f" Kept {earlier:,} from an earlier run." if earlier else "")
            + (f" {len(failed):,} failed." if failed else "")
        )
    if summary is not None and isinstance(job, CellJob):
        say_counts(summary)
        found = {
            name
            for outcome in in_order
            if outcome.details
            for name in outcome.details["table"].get("type", ())
        }
        known = job.model.types.names if job.model and job.model.types else ()
        for name in sorted(set(job.counting.named_types) - found.union(known)):
            warn(f"No cell has the type {name}: check its spelling.")
    if failed:
        raise typer.Exit(1)


def _check_regions(job: "CellJob", files: Sequence[NamedFile]) -> None:
    """An image that lacked its regions would be counted whole."""
    from napari_cytoseg.batch.folders import refuse_overwriting

    if job.regions is None:
        return
    if isinstance(job.regions, Mapping) and (
        lone := [file.path for file in files if file.path.absolute() not in job.regions]
    ):
        raise CytosegError(f"--regions has no single file named after {listed(lone)}.")
    outputs = (job.output / (file.name + ending) for file in files for ending in job.ALL_ENDINGS)
    refuse_overwriting(outputs, job.regions.values() if isinstance(job.regions, Mapping) else [job.regions])


def _copy_aside(table: Path) -> Path:
    names = (table.with_stem(f"{table.stem}.earlier-{number}") for number in itertools.count(1))
    with atomic_write(copy := next(name for name in names if not name.exists())) as file:
        file.write(table.read_bytes())
    return copy


def pair_files(images: Path, masks: Path, prefer: str = "") -> list[tuple[NamedFile, Path]]:
    """Pair by name, and say what was left over."""
    pairing = pair_by_name(images, masks, prefer)
    if not pairing.pairs:
        explain_unused(masks)
        raise CytosegError(
            f"No file in {masks} is named after exactly one image in {images}: "
            "NAME.jpg pairs with NAME.png or NAME_mask.png."
        )
    if lone := pairing.lone_images:
        warn(f"Left out {counted(len(lone), 'image')} with no single match in {masks}: {listed(lone)}.")
    if (lone := pairing.lone_masks) and images.is_dir():
        warn(f"Left out {counted(len(lone), 'file')} with no single match in {images}: {listed(lone)}.")
    return pairing.pairs
