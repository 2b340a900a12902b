"""Running a job over a folder in a terminal: the bar, the errors, the table and the exit status."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from napari_cytoseg.cli.terminal import GO_ON, INTERRUPTED, counted, listed, say, showing_progress, warn
from napari_cytoseg.errors import CytosegError
from napari_cytoseg.formats.atomic import IN_USE
from napari_cytoseg.formats.pairing import NamedFile, pair_by_name
from napari_cytoseg.formats.tables import write_table
from napari_cytoseg.progress import report

if TYPE_CHECKING:
    from napari_cytoseg.scale.folders import Job, Outcome


def run_folder(
    job: "Job", files: Sequence[NamedFile], tables: Sequence[Path], noun: str, scheduler: str | None = None
) -> None:
    """Run `job` on each file, and write all its rows to each of `tables`. `noun` is what a row is."""
    from napari_cytoseg.scale.folders import join_tables, run_jobs
    from napari_cytoseg.scale.receipts import Receipt
    from napari_cytoseg.scale.recipes import SLIDE_SUMMARY, STATE_FOLDER
    from napari_cytoseg.scale.tasks import working_in

    check_writable(tables[0])
    if (job.output / SLIDE_SUMMARY).exists():
        raise CytosegError(f"{job.output} holds the results of a slide: choose another folder.")
    if scheduler is not None:
        job = replace(job, output=job.output.absolute())
        files = [replace(file, path=file.path.absolute()) for file in files]
    unfinished = tables[0].with_suffix(".unfinished.csv")
    receipt = Receipt(job.output, tables[0].stem, (".csv", ".xlsx", ".unfinished.csv"))
    said: set[str] = set()
    outcomes: dict[NamedFile, Outcome] = {}

    def take(outcome: "Outcome") -> None:
        outcomes[outcome.file] = outcome
        if not outcome.error:
            receipt.withdraw()  # An earlier table would pass for this run's if it stopped.
        for line in filter(None, [*outcome.warnings, outcome.error]):
            if line not in said:
                said.add(line)
                warn(line)
        report(counted(len(files), "image"), len(outcomes) / len(files))

    with working_in(job.output / STATE_FOLDER, scheduler) as engine:
        try:
            with showing_progress(counted(len(files), "image")):
                run_jobs(job, files, engine, take)
        except KeyboardInterrupt:
            tables = [unfinished]
        table = join_tables(outcomes[file] for file in files if file in outcomes)
        if table is not None:
            for path in tables:
                write_table(path, table)
            receipt.write("", ["".join(path.suffixes) for path in tables], None)

    failures = sum(bool(outcome.error) for outcome in outcomes.values())
    if unfinished in tables:
        rows = "" if table is None else f", whose rows are in {unfinished}"
        warn(f"Stopped after {len(outcomes):,} of {counted(len(files), 'image')}{rows}. {GO_ON}")
        raise typer.Exit(INTERRUPTED)
    if table is not None:
        earlier = sum(outcome.was_done for outcome in outcomes.values())
        say(
            f"{counted(len(table), noun)} in {counted(len(files) - failures, 'image')}, "
            f"written to {tables[0].parent}."
            + (f" Kept {earlier:,} from an earlier run." if earlier else "")
            + (f" {failures:,} failed." if failures else "")
        )
    if failures:
        raise typer.Exit(1)


def check_writable(path: Path) -> None:
    """Fail before the work, not after it."""
    parent = next(parent for parent in path.absolute().parents if parent.exists())
    if path.is_dir():
        raise CytosegError(f"Cannot write {path}: it is a folder.")
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise CytosegError(f"Cannot write {path}: {parent} is not a folder that you may write in.")
    try:
        if path.exists():
            path.open("r+b").close()
    except PermissionError:  # As when Excel shows last run's table.
        raise CytosegError(f"Cannot write {path}: {IN_USE}.") from None


def pair_files(images: Path, masks: Path, prefer: str = "") -> list[tuple[NamedFile, Path]]:
    """Pair by name, and say what was left over."""
    pairing = pair_by_name(images, masks, prefer)
    if not pairing.pairs:
        raise CytosegError(
            f"No file in {masks} is named after exactly one image in {images}: "
            "NAME.jpg pairs with NAME.png or NAME_mask.png."
        )
    if lone := pairing.lone_images:
        warn(f"Left out {counted(len(lone), 'image')} with no single match in {masks}: {listed(lone)}.")
    if (lone := pairing.lone_masks) and images.is_dir():
        warn(f"Left out {counted(len(lone), 'file')} with no single match in {images}: {listed(lone)}.")
    return pairing.pairs
