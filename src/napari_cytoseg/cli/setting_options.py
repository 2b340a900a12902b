"""An option for each setting, made from its field."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from napari_cytoseg.core.settings import PRESETS, Settings
from napari_cytoseg.core.settings.clustering import CLUSTERING_STAGES
from napari_cytoseg.core.settings.segmentation import SEGMENTATION_STAGES
from napari_cytoseg.formats.settings_file import describe_values, read_settings, spelled

_STAGES = {"segment": SEGMENTATION_STAGES, "cluster": CLUSTERING_STAGES}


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


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """The command with --preset, --settings and an option for each setting, in place of `settings`."""
    own = dict(inspect.signature(command).parameters)
    if "settings" not in own:
        return command
    stages = [stage for method in get_args(own.pop("settings").annotation)[1:] for stage in _STAGES[method]]
    titles = {name: stage.title for stage in stages for name in stage.model_fields}

    @wraps(command)
    def run(preset: str | None, settings_file: Path | None, **arguments: Any) -> None:
        values = {name: value for name in titles if (value := arguments.pop(name)) is not None}
        command(**arguments, settings=SettingsOptions(preset, settings_file, values))

    options = {
        "preset": Annotated[
            str | None, typer.Option(metavar="NAME", help=f"Settings to start from: {' or '.join(PRESETS)}.")
        ],
        "settings_file": Annotated[
            Path | None, typer.Option("--settings", metavar="FILE", help="A file from `cytoseg settings`.")
        ],
        **{name: _option(name, title) for name, title in titles.items()},
    }
    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [parameter.replace(kind=keyword) for parameter in own.values()]
    parameters += [
        inspect.Parameter(name, keyword, default=None, annotation=o) for name, o in options.items()
    ]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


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
