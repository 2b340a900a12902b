"""Arguments that commands share, and an option for each setting."""

import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import typer

from napari_cytoseg.errors import CytosegError
from napari_cytoseg.formats.settings_file import describe_values, read_settings, spelled
from napari_cytoseg.settings import PRESETS, Settings
from napari_cytoseg.settings.fields import Stage

Command = Callable[..., None]


def _checked_pixel_size(value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise CytosegError(f"--pixel-size must be a positive number of µm, not {value:g}.")
    return value


Images = Annotated[Path, typer.Argument(metavar="IMAGES", help="An image, or a folder with its subfolders.")]
OutputFolder = Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where results go.")]
PixelSize = Annotated[
    float | None,
    typer.Option(
        metavar="µm", help="The side of a pixel. Overrides what the files say.", callback=_checked_pixel_size
    ),
]
Plane = Annotated[
    int | None, typer.Option(metavar="N", help="Which plane of a stack to use, counting from 0.")
]
MaskMeaningText = Annotated[
    str | None,
    typer.Option(
        "--mask-meaning",
        metavar="TEXT",
        help='What the masks\' values mean: "classes" (0 unpainted, 1 background, 2 cytoplasm, 3 nucleus), '
        '"nuclei" (all but 0), or pairs such as "0=background, 1=cytoplasm, #ff0000=nucleus, other=unknown".',
    ),
]
OutlinesAre = Annotated[
    Literal["cells", "nuclei"] | None,
    typer.Option(
        metavar="cells|nuclei", help="What the shapes in GeoJSON or ROI files outline, where they do not say."
    ),
]


@dataclass(frozen=True)
class SettingsOptions:
    """What the user asked for. An option overrides the file, which overrides the preset."""

    preset: str | None
    file: Path | None
    values: dict[str, Any]

    def resolve(self, base: Settings | None = None) -> Settings:
        """The settings, starting from `base` or the defaults if no preset was named."""
        settings = Settings.preset(self.preset) if self.preset else base or Settings()
        if self.file is not None:
            settings = read_settings(self.file, settings)
        return settings.replace(**{name: spelled(name, value) for name, value in self.values.items()})


def with_settings(stages: Sequence[type[Stage]]) -> Callable[[Command], Command]:
    """Give a command --preset, --settings and an option for each field of these stages.

    They reach it as its parameter `settings`, a `SettingsOptions`.
    """
    titles = {name: stage.title for stage in stages for name in stage.model_fields}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(preset: str | None, settings_file: Path | None, **arguments: Any) -> None:
            values = {name: value for name in titles if (value := arguments.pop(name)) is not None}
            command(**arguments, settings=SettingsOptions(preset, settings_file, values))

        options = {
            "preset": Annotated[
                str | None,
                typer.Option(metavar="NAME", help=f"Settings to start from: {' or '.join(PRESETS)}."),
            ],
            "settings_file": Annotated[
                Path | None,
                typer.Option("--settings", metavar="FILE", help="A file from `cytoseg settings`."),
            ],
            **{name: _option(name, title) for name, title in titles.items()},
        }
        keyword = inspect.Parameter.KEYWORD_ONLY
        own = inspect.signature(command).parameters.values()
        parameters = [parameter.replace(kind=keyword) for parameter in own if parameter.name != "settings"]
        parameters += [
            inspect.Parameter(name, keyword, default=None, annotation=o) for name, o in options.items()
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _option(name: str, panel: str) -> Any:
    field = Settings.model_fields[name]
    kind: Any = field.annotation
    # Not a typer choice, so that the settings themselves explain a wrong word in one sentence.
    words = any(isinstance(word, str) for word in get_args(kind))
    option = typer.Option(
        help=f"{field.description} {describe_values(name)}",
        rich_help_panel=panel,
        metavar="NAME" if words else {int: "N", float: "X"}.get(kind),
    )
    return Annotated[(str if words else kind) | None, option]
