"""`cytoseg gui`."""

from pathlib import Path
from typing import Annotated

import typer

from napari_cytoseg.core.errors import CytosegError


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
