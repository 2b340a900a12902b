"""The `cytoseg` command: its subcommands, and errors as one sentence."""

import logging
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from napari_cytoseg.cli import options
from napari_cytoseg.cli.cluster import cluster
from napari_cytoseg.cli.compare import compare
from napari_cytoseg.cli.evaluate import evaluate
from napari_cytoseg.cli.outlined import export, measure
from napari_cytoseg.cli.segment import segment
from napari_cytoseg.cli.slide import slide
from napari_cytoseg.cli.terminal import say, warn
from napari_cytoseg.cli.train import train
from napari_cytoseg.cli.tune import tune
from napari_cytoseg.errors import CytosegError
from napari_cytoseg.formats.settings_file import ALL_STAGES, write_settings

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    # A traceback's local variables would show file names, which can hold patients' names.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"napari-cytoseg {version('napari-cytoseg')}")
        raise typer.Exit


@app.callback()
def cytoseg(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Outline and measure stained cells. Start with `cytoseg gui`."""


def gui(
    path: Annotated[
        Path | None, typer.Argument(metavar="[IMAGE | PROJECT]", help="Without one, a painted sample opens.")
    ] = None,
) -> None:
    """Open napari, ready to paint."""
    if path is not None and not path.exists():
        raise CytosegError(f"There is no file or folder called {path}.")
    from napari_cytoseg.ui.launch import launch

    launch(path)


@options.with_settings(ALL_STAGES)
def settings(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The new TOML file.")],
    settings: options.SettingsOptions,
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Start from this model's settings.")
    ] = None,
) -> None:
    """Write every setting to a commented file that you can edit.

    Example: cytoseg settings --preset paper -o paper.toml
    """
    if output.exists():
        raise CytosegError(f"{output} already exists: choose another name with -o.")
    base = None
    if model is not None:
        from napari_cytoseg.pipeline.model import Model

        base = Model.load(model).settings
    write_settings(output, settings.resolve(base))
    say(f"Settings written to {output}.")


for command in (gui, train, segment, slide, cluster, evaluate, compare, tune, measure, export, settings):
    app.command()(command)


def main(arguments: Sequence[str] | None = None) -> None:
    # Decoders log their own account of a damaged file, beside our one sentence.
    for decoder in ("tifffile", "imagecodecs", "roifile"):
        logging.getLogger(decoder).setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", module="PIL")
    try:
        app(arguments, prog_name="cytoseg")
    except CytosegError as error:
        warn(str(error))
        sys.exit(1)
    except OSError as error:
        if error.filename is None:
            raise
        warn(f"Cannot use {error.filename}: {error.strerror}.")
        sys.exit(1)
