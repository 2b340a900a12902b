"""Running a job over a folder in a terminal: the bar, the errors, the table and the exit status."""

import os
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from napari_cytoseg.cli.terminal import counted, listed, progress_bar, say, warn
from napari_cytoseg.errors import CytosegError
from napari_cytoseg.formats.pairing import NamedFile, pair_by_name
from napari_cytoseg.formats.tables import write_table

if TYPE_CHECKING:
    from napari_cytoseg.scale.folders import Job


def run_folder(job: "Job", files: Sequence[NamedFile], tables: Sequence[Path], noun: str) -> None:
    """Run `job` on each file, and write all its rows to each of `tables`. `noun` is what a row is."""
    from napari_cytoseg.scale.folders import join_tables, run_jobs

    check_writable(tables[0])
    outcomes = []
    with progress_bar() as bar, closing(run_jobs(job, files)) as running:
        for outcome in bar.track(running, len(files), description=counted(len(files), "image")):
            outcomes.append(outcome)
            if outcome.error:
                warn(outcome.error)
    failures = sum(bool(outcome.error) for outcome in outcomes)
    if (table := join_tables(outcomes)) is not None:
        for path in tables:
            write_table(path, table)
        summary = f"{counted(len(table), noun)} in {counted(len(files) - failures, 'image')}"
        say(f"{summary}, written to {tables[0].parent}." + (f" {failures:,} failed." if failures else ""))
    if failures:
        raise typer.Exit(1)


def check_writable(path: Path) -> None:
    """Fail before the work, not after it."""
    parent = next(parent for parent in path.absolute().parents if parent.exists())
    if path.is_dir():
        raise CytosegError(f"Cannot write {path}: it is a folder.")
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise CytosegError(f"Cannot write {path}: {parent} is not a folder that you may write in.")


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
