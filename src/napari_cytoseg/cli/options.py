"""Arguments that commands share."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from napari_cytoseg.core.errors import CytosegError

if TYPE_CHECKING:
    from napari_cytoseg.cli.setting_options import SettingsOptions

# A parameter called `settings`, of one of these types, stands for an option for each setting of a method.
SegmentSettings = Annotated["SettingsOptions", "segment"]
ClusterSettings = Annotated["SettingsOptions", "cluster"]
AllSettings = Annotated["SettingsOptions", "segment", "cluster"]


def positive(parameter: typer.CallbackParam, value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        unit = " of µm" if parameter.metavar == "µm" else ""
        raise CytosegError(f"{parameter.opts[0]} must be a positive number{unit}, not {value:g}.")
    return value


def chosen_planes(text: str | None) -> int | Literal["all"] | None:
    if text is not None and text.lower() == "all":
        return "all"
    try:
        return None if text is None else int(text)
    except ValueError:
        raise typer.BadParameter(f"{text} is neither a number nor all.", param_hint="--plane") from None


Images = Annotated[Path, typer.Argument(metavar="IMAGES", help="An image, or a folder with its subfolders.")]
OutputFolder = Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where results go.")]
PixelSize = Annotated[
    float | None,
    typer.Option(metavar="µm", help="The side of a pixel. Overrides what the files say.", callback=positive),
]
Plane = Annotated[
    int | None, typer.Option(metavar="N", help="Which plane of a stack to use, counting from 0.")
]
Planes = Annotated[
    str | None,
    typer.Option(
        "--plane", metavar="N|all", help="Which plane of a stack to use, counting from 0, or all of them."
    ),
]
Overwrite = Annotated[
    bool,
    typer.Option(
        "--overwrite", help="Also replace files that were edited, or that came from something else."
    ),
]
MaskOrientation = Annotated[
    Literal["stored", "upright"] | None,
    typer.Option(
        metavar="stored|upright",
        help="How masks lie on photographs that have an orientation tag: on the stored pixels, as in ImageJ "
        "and QuPath, or on the upright picture.",
    ),
]
OutlinesAre = Annotated[
    Literal["cells", "nuclei"] | None,
    typer.Option(
        metavar="cells|nuclei", help="What the shapes in GeoJSON or ROI files outline, where they do not say."
    ),
]
ModelFile = Annotated[
    Path,
    typer.Option(metavar="PATH", help="A model from `cytoseg train` or from napari, or a project's folder."),
]
ModelPixelSize = Annotated[
    float | None,
    typer.Option(
        metavar="µm",
        help="The side of a pixel of the images that the model was painted on.",
        callback=positive,
    ),
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on this Dask cluster, whose machines must share the folders."),
]
Truth = Annotated[
    Path | None,
    typer.Option(metavar="PATH", help="Masks, GeoJSON or ROIs, named after their images, or a project."),
]
FromProposal = Annotated[
    Path | None,
    typer.Option(
        metavar="PATH", help="Files named after the images whose truth began as the model's proposal."
    ),
]


@dataclass(frozen=True)
class Hints:
    """What the user has said about the images and their masks."""

    mask_meaning: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT",
            help='What the masks\' values mean: "classes" (0 unpainted, 1 background, 2 cytoplasm, '
            '3 nucleus), "nuclei" (all but 0), or pairs such as "0=background, 1=cytoplasm, '
            '#ff0000=nucleus, other=unknown".',
        ),
    ] = None
    outlines_are: OutlinesAre = None
    mask_orientation: MaskOrientation = None
    pixel_size: PixelSize = None
    plane: Plane = None


@dataclass(frozen=True)
class StudyLabels:
    """What comparing and tuning learn from, and score against."""

    truth: Truth = None
    labels: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH", help="Strokes or a project to learn from, instead of part of the truth."
        ),
    ] = None
    from_proposal: FromProposal = None
