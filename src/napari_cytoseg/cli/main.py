"""The `cytoseg` command: its subcommands, and errors as one sentence."""

import atexit
import gc
import io
import logging
import sys
import warnings
from collections.abc import Callable, Collection, Sequence
from typing import Annotated

import typer

from napari_cytoseg.cli.cluster import cluster
from napari_cytoseg.cli.compare import compare
from napari_cytoseg.cli.evaluate import evaluate
from napari_cytoseg.cli.gui import gui
from napari_cytoseg.cli.option_groups import with_groups
from napari_cytoseg.cli.outlined import export, measure
from napari_cytoseg.cli.segment import segment
from napari_cytoseg.cli.settings import settings
from napari_cytoseg.cli.slide import slide
from napari_cytoseg.cli.terminal import say, warn
from napari_cytoseg.cli.train import train
from napari_cytoseg.cli.tune import tune
from napari_cytoseg.core.errors import CytosegError

COMMANDS: dict[str, Callable[..., None]] = {
    command.__name__: command
    for command in (gui, train, segment, slide, cluster, evaluate, compare, tune, measure, export, settings)
}
# Python's own 700 spends a tenth of a short run on looking for garbage among the libraries as they load.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"napari-cytoseg {version('napari-cytoseg')}")
        raise typer.Exit


def cytoseg(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Outline and measure stained cells. Start with `cytoseg gui`."""


def app_with(names: Collection[str]) -> typer.Typer:
    """Only these commands get their options. Listing the others needs neither the settings nor rich."""
    app = typer.Typer(
        callback=cytoseg,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode="rich" if names else None,
        # A traceback's local variables would show file names, which can hold patients' names.
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 110},
    )
    for name, command in COMMANDS.items():
        if name in names:
            from napari_cytoseg.cli.setting_options import with_counting, with_settings

            app.command(name)(with_settings(with_groups(with_counting(command))))
        else:
            app.command(name, short_help=str(command.__doc__).partition("\n")[0])(lambda: None)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command line, by default that of this process, and exit."""
    # Decoders log their own account of a damaged file, beside our one sentence.
    for decoder in ("tifffile", "imagecodecs", "roifile"):
        logging.getLogger(decoder).setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", module="PIL")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every code page has µ or ×.
    if arguments is None:
        # Left to read them itself, typer would take `a[1].png` for a pattern on Windows, and open `a1.png`.
        arguments = sys.argv[1:]
        if arguments[:1] != ["gui"]:
            gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)  # Or Python would look through every library's objects as it exits.
    try:
        app_with(COMMANDS.keys() & arguments)(arguments, prog_name="cytoseg")
    except CytosegError as error:
        from napari_cytoseg.formats.manifests import OccupiedError

        warn(str(error) + (" --overwrite replaces it." if isinstance(error, OccupiedError) else ""))
        sys.exit(1)
    except OSError as error:
        if error.strerror is None:
            raise
        warn(f"Cannot {f'use {error.filename}' if error.filename else 'go on'}: {error.strerror}.")
        sys.exit(1)
