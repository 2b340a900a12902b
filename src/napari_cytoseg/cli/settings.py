"""`cytoseg settings`."""

from pathlib import Path
from typing import Annotated

import typer

from napari_cytoseg.cli import options
from napari_cytoseg.cli.terminal import say
from napari_cytoseg.core.errors import CytosegError


def settings(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The new TOML file.")],
    settings: options.AllSettings,
    model: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Start from the settings of this model or project.")
    ] = None,
) -> None:
    """Write every setting to a commented file that you can edit.

    Example: cytoseg settings --preset paper -o paper.toml
    """
    from napari_cytoseg.formats.settings_file import write_settings

    if output.exists():
        raise CytosegError(f"{output} already exists: choose another name with -o.")
    base = None
    if model is not None:
        from napari_cytoseg.cli.trained import open_model

        base = open_model(model).settings
    write_settings(output, settings.resolve(base))
    say(f"Settings written to {output}.")
