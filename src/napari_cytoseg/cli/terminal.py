"""What commands say. File names are printed as text, never as markup or control codes."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from napari_cytoseg.core.progress import watching

if TYPE_CHECKING:
    from rich.progress import Progress

INTERRUPTED = 130
"""The exit status after Ctrl+C."""
GO_ON = "Run the same command again to go on."

_NAMES_LISTED = 5


def say(text: str) -> None:
    print(_printable(text))


def warn(text: str) -> None:
    print(_printable(text), file=sys.stderr)


def listed(paths: Sequence[Path]) -> str:
    more = f" and {len(paths) - _NAMES_LISTED:,} more" if len(paths) > _NAMES_LISTED else ""
    return ", ".join(map(str, paths[:_NAMES_LISTED])) + more


def progress_bar() -> "Progress":
    """A bar on a terminal, and nothing in a log or a pipe."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True, soft_wrap=True)
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not console.is_terminal,
    )


@contextmanager
def showing_progress(description: str) -> Iterator[None]:
    """Show the engine's own progress reports while this block runs."""
    with progress_bar() as bar:
        task = bar.add_task(description, total=1)
        with watching(lambda step, fraction: bar.update(task, description=step, completed=fraction)):
            yield


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
