"""An option for each setting, made from its field."""

from dataclasses import dataclass
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from napari_cytoseg.cli.counting import CountOptions
from napari_cytoseg.cli.option_groups import Command, expanded
from napari_cytoseg.core.settings import PRESETS, STAGES, Settings
from napari_cytoseg.core.settings.counting import FilterLimits
from napari_cytoseg.core.settings.fields import Stage
from napari_cytoseg.formats.settings_file import describe_values, read_settings, spelled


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


def with_settings(command: Command) -> Command:
    """The command with --preset, --settings and an option for each setting, in place of `settings`."""
    if (own := signature(command).parameters.get("settings")) is None:
        return command

    def gather(preset: str | None, settings_file: Path | None, **values: Any) -> SettingsOptions:
        given = {name: value for name, value in values.items() if value is not None}
        return SettingsOptions(preset, settings_file, given)

    stages = [stage for method in get_args(own.annotation)[1:] for stage in STAGES[method]]
    options = {
        "preset": Annotated[
            str | None, typer.Option(metavar="NAME", help=f"Settings to start from: {' or '.join(PRESETS)}.")
        ],
        "settings_file": Annotated[
            Path | None, typer.Option("--settings", metavar="FILE", help="A file from `cytoseg settings`.")
        ],
        **{name: _option(stage, name) for stage in stages for name in stage.model_fields},
    }
    parameters = [
        Parameter(name, own.KEYWORD_ONLY, default=None, annotation=o) for name, o in options.items()
    ]
    return expanded(command, "settings", parameters, gather)


def with_counting(command: Command) -> Command:
    """The command with the options of `CountOptions` and one for each filter, in place of `counts`."""
    if "counts" not in signature(command).parameters:
        return command
    names = list(FilterLimits.model_fields)

    def gather(**values: Any) -> CountOptions:
        limits = {name: value for name in names if (value := values.pop(name)) is not None}
        return CountOptions(limits, **values)

    own = list(signature(CountOptions).parameters.values())[1:]
    filters = [
        Parameter(n, own[0].KEYWORD_ONLY, default=None, annotation=_option(FilterLimits, n)) for n in names
    ]
    return expanded(command, "counts", [*own, *filters], gather)


def _option(stage: type[Stage], name: str) -> Any:
    field = stage.model_fields[name]
    kind: Any = field.annotation
    # Not a typer choice, so that the settings themselves explain a wrong word in one sentence.
    words = any(isinstance(word, str) for word in get_args(kind))
    option = typer.Option(
        help=f"{field.description} {describe_values(name, stage)}",
        rich_help_panel=stage.title,
        metavar="NAME" if words else {int: "N", float: "X"}.get(kind),
    )
    return Annotated[(str if words else kind) | None, option]
